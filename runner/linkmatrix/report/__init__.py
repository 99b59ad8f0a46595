"""Turns the results of a run into the files that people and CI systems read."""
