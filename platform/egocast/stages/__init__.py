"""Each step of a job, from artifacts to an artifact."""
