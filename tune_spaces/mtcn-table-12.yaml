# MTCN's Table 12: positional encodings.
# Give dataset.path and features.path.
job: mtcn-epic100
metric: recognition/action_top1
choose_on: evaluated
settings:
  rescoring.kind: none
vary:
  mtcn.positions: [fourier, relative, absolute]
