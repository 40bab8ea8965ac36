"""Gradient boosting of shallow trees, for many targets side by side."""
