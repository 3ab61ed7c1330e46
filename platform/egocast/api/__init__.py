"""What users call. The top-level package re-exports it."""
