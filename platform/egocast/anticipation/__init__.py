"""What the wearer will do next: PALM and the baselines."""
