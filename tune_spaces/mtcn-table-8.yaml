# MTCN's Table 8: whether the language model helps, over ten seeds.
# Give dataset.path and features.path.
job: mtcn-epic100
metric: recognition/action_top1
choose_on: evaluated
seeds: 10
against: rescoring.kind=none
vary:
  rescoring.kind: [none, beam]
