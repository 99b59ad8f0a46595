"""Judges a branch: audits its commits, runs both sides, and gives a verdict."""
