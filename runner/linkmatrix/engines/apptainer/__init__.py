"""The engine for Apptainer."""
