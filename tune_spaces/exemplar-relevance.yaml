# MMR's λ, which trades similar exemplars for varied ones, from true past labels.
job: forecast
metric: forecast/action_ed
settings:
  past: labels
  forecast.sample: 100
  forecaster.kind: palm
  forecaster.choose: false
vary:
  exemplars.relevance: [0, 0.25, 0.5, 0.75, 1]
