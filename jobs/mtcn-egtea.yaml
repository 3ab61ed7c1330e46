# MTCN as its paper trains it on EGTEA Gaze+. Give dataset.path and features.path.
goal: mtcn
name: mtcn-egtea
dataset:
  kind: egtea
features:
  clips: 10
  clip_seconds: 2
mtcn:
  window: 3
  modalities: video
  summary: action
  width: 512
  heads: 8
  layers: 4
  shared_layers: true
  feedforward: 2048
  embedding_std: 0.001
  standardize: false
  start_from_target: false
  input_dropout: 0.5
  dropout: 0.1
  audio_dropout: 0
  cut_short: 0
  alone: 0
  batch_size: 32
  optimizer: sgd
  learning_rate: 0.001
  schedule: steps
  weight_decay: 0.0005
  max_gradient_norm: null
  epochs: 50
action_lm:
  kind: masked
  width: 512
  heads: 8
  layers: 4
  shared_layers: true
  feedforward: 512
  dropout: 0.1
  scheduled_sampling: 0.2
  batch_size: 64
  optimizer: adam
  learning_rate: 0.001
  schedule: steps
  weight_decay: 0.0005
  max_gradient_norm: null
  epochs: 50
rescoring:
  kind: beam
