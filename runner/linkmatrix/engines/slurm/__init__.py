"""Apptainer's jobs, spread over a cluster by Slurm. Nodes import `node` alone, so this is bare."""
