"""From a matrix to cells and jobs."""
