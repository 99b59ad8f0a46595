"""Reading matrix.yaml."""
