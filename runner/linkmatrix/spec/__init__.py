"""Reads and checks matrix.yaml, hosts files and policies."""
