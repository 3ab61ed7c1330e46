# PALM's Table 9: the captioner. The paper's ViT-GPT-2 and VideoBLIP are left out.
# Give what the palm-ego4d job needs.
job: palm-ego4d
metric: forecast/action_ed
choose_on: evaluated
settings:
  llm.tuned: false
  exemplars.count: 1
vary:
  captions.model:
    - Salesforce/blip-image-captioning-large
    - microsoft/git-large-coco
    - Salesforce/instructblip-vicuna-7b
    - Salesforce/blip2-opt-2.7b
