# MTCN's Table 2: the language model's window.
# Give dataset.path.
job: mtcn-epic100
metric: recognition/action_top1
choose_on: evaluated
settings:
  goal: action-lm
vary:
  mtcn.window: [3, 5, 7, 9]
