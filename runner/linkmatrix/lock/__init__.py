"""matrix.lock: what went into the images and sources of a matrix, and runs that keep to it."""
