# PALM's Table 10: the captioner's question.
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: forecast/action_ed
choose_on: evaluated
settings:
  llm.tuned: false
  exemplars.count: 1
vary:
  captions.question: [prefix, location, detection, action, prediction, interaction, intention]
