"""One file for each kind of job, and what they share."""
