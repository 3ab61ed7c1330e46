# Exemplars in each of PALM's prompts, from true past labels. One adapter serves all.
job: forecast
metric: forecast/action_ed
settings:
  past: labels
  forecast.sample: 100
  forecaster.kind: palm
  forecaster.choose: false
vary:
  exemplars.count: [0, 1, 2, 4]
