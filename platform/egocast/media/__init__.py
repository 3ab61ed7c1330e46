"""Probing videos, and sampling their frames and sound by time."""
