"""A pipeline behind HTTP, on Ray Serve."""
