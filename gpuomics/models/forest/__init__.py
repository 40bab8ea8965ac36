"""A random forest per target."""
