# PALM's Table 11: how many exemplars a prompt has.
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: forecast/action_ed
choose_on: evaluated
settings:
  llm.tuned: false
vary:
  exemplars.count: [1, 2, 4]
