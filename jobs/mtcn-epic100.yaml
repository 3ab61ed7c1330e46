# MTCN as its paper trains it on EPIC-KITCHENS-100. Give dataset.path and features.path.
goal: mtcn
name: mtcn-epic100
dataset:
  kind: epic100
features:
  clips: 10
recognizer:
  clips: together
mtcn:
  window: 9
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
  # The authors' rate of 0.01 applies to half of the paper's loss, which is used whole here.
  learning_rate: 0.005
  schedule: steps
  weight_decay: 0.0005
  max_gradient_norm: null
  epochs: 100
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
  epochs: 100
rescoring:
  kind: beam
