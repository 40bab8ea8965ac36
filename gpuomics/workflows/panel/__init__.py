"""Feature ranking and incremental selection (Zhang 2015)."""
