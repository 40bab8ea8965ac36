"""Predict protein from RNA (Li 2019)."""
