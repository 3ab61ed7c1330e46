# All five together, for a whole pipeline with PALM. A trial is first scored on a few forecasts.
job: pipeline
metric: forecast/action_ed
search: optuna
trials: 20
settings:
  forecaster.kind: palm
vary:
  rescoring.weight: {low: 0, high: 0.3}
  mtcn.beta: [0.5, 0.7, 0.9, 1]
  mtcn.window: [3, 5, 9]
  exemplars.count: [1, 2, 4]
  exemplars.relevance: {low: 0, high: 1}
rungs:
  forecast.sample: [20, 60, 180]
