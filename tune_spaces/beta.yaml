# β, the weight of MTCN's main loss against its auxiliary one.
job: mtcn
metric: recognition/action_top1
vary:
  mtcn.beta: [0.5, 0.7, 0.8, 0.9, 1]
