"""From a matrix to cells and the graph of their jobs. Nothing here runs or reads anything."""
