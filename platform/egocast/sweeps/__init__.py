"""What a sweep tries, and what it makes of the results."""
