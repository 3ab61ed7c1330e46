# PALM's Table 7: how many segments the recogniser sees.
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: recognition/action_top1
choose_on: evaluated
settings:
  goal: mtcn
vary:
  voting.segments: [1, 2, 4, 8]
