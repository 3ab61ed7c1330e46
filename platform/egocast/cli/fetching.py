"""Downloading a job's models beforehand."""
