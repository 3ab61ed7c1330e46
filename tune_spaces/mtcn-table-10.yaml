# MTCN's Table 10: online recognition.
# Give dataset.path and features.path.
job: mtcn-epic100
metric: recognition/action_top1
choose_on: evaluated
settings:
  mtcn.online: true
  rescoring.kind: none
vary:
  mtcn.window: [1, 3, 5, 7, 9, 11]
