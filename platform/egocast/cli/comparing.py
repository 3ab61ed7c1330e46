"""Listing and comparing runs."""
