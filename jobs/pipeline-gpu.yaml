# The pipeline with models for a GPU. Its code is tested on small random models of these
# architectures; the models themselves have not been run.
name: pipeline-gpu
gpus_per_worker: 1
features:
  video_model: facebook/vjepa2-vitl-fpc64-256
  audio_model: MIT/ast-finetuned-audioset-10-10-0.4593
  frames: 16
  clip_seconds: 2
captions:
  model: google/gemma-3-4b-it  # Gated: accept its licence on the Hub, and set HF_TOKEN.
mtcn:
  width: 512
  heads: 8
  layers: 4
  feedforward: 2048
  learning_rate: 0.0003
forecaster:
  kind: ensemble
  members: [compact, palm]
  samples: 60
exemplars:
  count: 4
  max_windows: null
llm:
  model: Qwen/Qwen3-4B-Base
  prompt: both
lora:
  max_steps: 5000
  batch_size: 8
  accumulation: 2
  learning_rate: 0.0002
  rank: 16
  alpha: 32
  exemplars: 4
  gradient_checkpointing: true
