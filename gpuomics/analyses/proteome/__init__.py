"""Predicting protein abundance from RNA (Li et al., 2019)."""
