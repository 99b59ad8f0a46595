"""Validates pull requests: finds each one's head and base, and tries their merge together."""
