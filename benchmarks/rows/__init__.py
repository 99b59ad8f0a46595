"""One module for each kind of work. Its `measure` races the contenders, and names the goals."""
