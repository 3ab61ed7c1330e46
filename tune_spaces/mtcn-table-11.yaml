# MTCN's Table 11: depth, with and without shared weights.
# Give dataset.path and features.path.
job: mtcn-epic100
metric: recognition/action_top1
choose_on: evaluated
settings:
  rescoring.kind: none
vary:
  mtcn.layers: [1, 2, 4, 6]
  mtcn.shared_layers: [false, true]
