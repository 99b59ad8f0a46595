"""What make would run to build a work tree from nothing."""
