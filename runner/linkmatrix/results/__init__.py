"""What a run found, and the readers that turn the output of jobs into it."""
