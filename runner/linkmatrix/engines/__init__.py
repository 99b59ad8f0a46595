"""Engines run a job's command: in a container, or on the bare host."""
