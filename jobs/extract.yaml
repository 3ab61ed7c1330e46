# Features alone. Later jobs on the same videos and segments reuse them.
goal: extract
name: extract
