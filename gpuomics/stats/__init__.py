"""Splits, metrics and tests."""
