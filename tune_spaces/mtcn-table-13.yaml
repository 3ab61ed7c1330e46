# MTCN's Table 13: the window and the language model on EGTEA Gaze+.
# Give dataset.path and features.path.
job: mtcn-egtea
metric: recognition/action_top1
choose_on: evaluated
vary:
  mtcn.window: [1, 3, 5, 7, 9]
  rescoring.kind: [none, beam]
