# How many segments MTCN and its language model see at once.
job: mtcn
metric: recognition/action_top1
vary:
  mtcn.window: [1, 3, 5, 7, 9, 11]
