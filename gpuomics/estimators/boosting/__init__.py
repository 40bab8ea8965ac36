"""Gradient boosting for each target."""
