"""Frozen pretrained encoders, and the features that they give."""
