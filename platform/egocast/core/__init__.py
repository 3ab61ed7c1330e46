"""The vocabulary of everything else: actions, segments, windows, settings and errors."""
