# EGO-TOPO's protocol: which verbs happen in the rest of a video. With past=labels it needs no video.
goal: future-verbs
name: future-verbs
dataset:
  kind: egotopo
