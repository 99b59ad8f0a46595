"""Judges a change to a project in git: audits its commits, compares two runs, bisects."""
