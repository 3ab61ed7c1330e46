# MTCN's Table 4: modalities, the language model and the auxiliary loss.
# Give dataset.path and features.path.
job: mtcn-epic100
metric: recognition/action_top1
choose_on: evaluated
variants:
  V: {mtcn.modalities: video, rescoring.kind: none}
  V+LM: {mtcn.modalities: video}
  V+A: {rescoring.kind: none}
  V+A+LM without the auxiliary loss: {mtcn.beta: 1}
  V+A+LM: {}
  V+A+LM with true neighbours: {rescoring.neighbours: labels}
