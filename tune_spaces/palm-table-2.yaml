# PALM's Table 2: the video encoder, and true actions in its place. The paper's encoders are not
# transformers models, so add their features as vary.features.path=[A,B].
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: forecast/action_ed
choose_on: evaluated
vary:
  past: [recognized, labels]
