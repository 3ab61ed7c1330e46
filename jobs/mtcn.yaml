# MTCN with rescoring, from videos or from features.path, at a size that suits a laptop.
goal: mtcn
name: mtcn
