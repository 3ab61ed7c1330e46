# MTCN's Table 9: other language models.
# Give dataset.path and features.path.
job: mtcn-epic100
metric: recognition/action_top1
choose_on: evaluated
variants:
  none: {rescoring.kind: none}
  n-gram: {action_lm.kind: ngram}
  Bi-LSTM: {action_lm.kind: bilstm, action_lm.layers: 3}
  transformer: {}
