"""The cache that `--cache` names, through which machines share builds and images."""
