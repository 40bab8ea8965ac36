"""Subtype classifiers and differential abundance (Lehtiö 2021)."""
