"""linkmatrix beside the tools that one would use instead. See docs/performance.md."""
