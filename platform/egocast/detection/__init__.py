"""Finding where actions start and stop in untrimmed video."""
