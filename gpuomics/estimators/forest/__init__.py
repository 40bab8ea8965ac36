"""A random forest for each target."""
