"""Classification by top-scoring pairs of features."""
