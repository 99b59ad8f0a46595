"""Builds again, compares the bytes, and names the likely cause of each difference."""
