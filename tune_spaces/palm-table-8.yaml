# PALM's Table 8: recognition by retrieval or by classification.
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: recognition/action_top1
choose_on: evaluated
settings:
  goal: mtcn
vary:
  recognizer.kind: [retrieval, voting]
