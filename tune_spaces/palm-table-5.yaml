# PALM's Table 5: what a prompt says.
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: forecast/action_ed
choose_on: evaluated
settings:
  llm.tuned: false
  exemplars.count: 1
vary:
  llm.prompt: [actions, captions, both]
