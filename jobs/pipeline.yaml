# From videos and a segment table to a registered pipeline, with models small enough for a laptop.
# Whatever is not set here keeps its default; docs/settings.md lists them.
goal: pipeline
