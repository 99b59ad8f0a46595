"""Builds that start from the stored build of another commit."""
