"""The reports of runs and sweeps: each is one HTML page that loads nothing and runs no script."""
