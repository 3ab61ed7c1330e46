"""A trained pipeline: video in, actions and futures out."""
