"""The one training loop. Each model gives it examples and a loss."""
