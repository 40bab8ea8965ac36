"""From cells to a matrix: layouts, orientation and the names of features."""
