"""The content-addressed store of sources, outputs and records."""
