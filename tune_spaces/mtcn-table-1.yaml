# MTCN's Table 1: the window, with no language model.
# Give dataset.path and features.path.
job: mtcn-epic100
metric: recognition/action_top1
choose_on: evaluated
settings:
  rescoring.kind: none
vary:
  mtcn.window: [1, 3, 5, 7, 9, 11]
