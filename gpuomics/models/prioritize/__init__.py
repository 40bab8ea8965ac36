"""Models that score the proteins missing from a sample."""
