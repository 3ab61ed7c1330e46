"""From a job file to the stages that it needs, with every check on the way."""
