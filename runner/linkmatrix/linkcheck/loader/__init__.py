"""Finds libraries as the GNU loader would."""
