# PALM's Table 3: how exemplars are chosen.
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: forecast/action_ed
choose_on: evaluated
vary:
  exemplars.strategy: [random, similar, mmr]
