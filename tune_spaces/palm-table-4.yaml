# PALM's Table 4: the language model, untuned.
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: forecast/action_ed
choose_on: evaluated
settings:
  llm.tuned: false
  exemplars.count: 1
vary:
  llm.model:
    - EleutherAI/gpt-neo-125m
    - EleutherAI/gpt-neo-1.3B
    - EleutherAI/gpt-neo-2.7B
    - meta-llama/Llama-2-7b-hf
    - meta-llama/Llama-2-13b-hf
