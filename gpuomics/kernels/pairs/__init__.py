"""Top-scoring pairs of features."""
