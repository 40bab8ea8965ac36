"""Feature ranking, and small panels that tell classes apart (Zhang et al., 2015)."""
