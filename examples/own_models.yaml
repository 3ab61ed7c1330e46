# The pipeline job with the three classes of own_models.py, which is found beside this file:
#   egocast run examples/own_models.yaml dataset.path=FOLDER
name: own-models
features:
  video_model: own_models:Thumbnails
  audio_model: null
recognizer:
  kind: own_models:Probe
forecaster:
  kind: own_models:Markov(restarts=0.05)
