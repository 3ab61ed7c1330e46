# λ, the weight of the action language model. Every trial shares one set of scores.
job: mtcn
metric: recognition/action_top1
vary:
  rescoring.weight: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
