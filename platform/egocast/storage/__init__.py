"""Artifacts and their identities."""
