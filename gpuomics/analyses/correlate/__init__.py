"""Correlation of RNA and protein, gene by gene (Sharpnack et al., 2018)."""
