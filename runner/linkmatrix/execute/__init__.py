"""Runs a plan: schedules its jobs on an engine, over the store, into results."""
