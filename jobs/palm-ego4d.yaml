# PALM as its paper runs it on Ego4D. Give dataset.path, dataset.videos for the captions, and
# features.path with EgoVLP's features, with their features.window and features.stride.
#
# Substitutions:
# - The paper's prompt and questions are given only as figures, so the wording is ours. An action
#   is written `verb noun`, not `(verb, noun)`.
# - EgoVLP is not a transformers model. Its features are imported; without them, V-JEPA 2 stands in.
# - VideoBLIP is not one either, so BLIP-2, the paper's runner-up, captions the middle frame.
# - The paper gives no LoRA rank, MMR λ or temperature, and no size or recipe for the recogniser.
# - The recogniser's votes are counted for verb and noun apart, as in the paper's Figure 7.
# - A training prompt has one to four exemplars.
goal: forecast
name: palm-ego4d
gpus_per_worker: 1
dataset:
  kind: ego4d
features:
  video_model: facebook/vjepa2-vitl-fpc64-256
  frames: 16
  clip_seconds: 2
captions:
  model: Salesforce/blip2-opt-2.7b
  question: intention
recognizer:
  kind: voting
voting:
  segments: 4
  samples: 5
  width: 512
  heads: 8
  feedforward: 2048
  learning_rate: 0.0003
rescoring:
  kind: none
forecaster:
  kind: palm
  choose: false
exemplars:
  strategy: mmr
  count: 4
  max_windows: null
llm:
  model: meta-llama/Llama-2-7b-hf
  quantization: 8bit
  prompt: both
  decoding: free
lora:
  epochs: 10
  max_steps: null
  batch_size: 8
  accumulation: 4
  learning_rate: 0.0005
  exemplars: 4
  gradient_checkpointing: true
