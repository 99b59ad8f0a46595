"""Turns a job's `source` into a tree in the store."""
