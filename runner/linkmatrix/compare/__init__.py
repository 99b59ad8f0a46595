"""Tells regressions from fixes between two runs."""
