"""Scores for the proteins that a sample's measurement missed (Wong et al., 2023)."""
