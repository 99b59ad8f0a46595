"""Finds the commit that brought a failure."""
