"""Runs accumulate in a SQLite file, so that a report can say since when."""
