# EGO-TOPO's protocol: which verbs happen in the rest of a video. With past=labels it needs no video.
goal: future-verbs
name: future-verbs
dataset:
  kind: egotopo
forecaster:
  kind: verbs
  # A forecaster of futures is scored by how often it samples each verb.
  choose: false
