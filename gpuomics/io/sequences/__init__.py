"""Sequences, motifs, variants and peptides."""
