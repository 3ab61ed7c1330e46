"""Scoring predictions made elsewhere, and registered pipelines."""
