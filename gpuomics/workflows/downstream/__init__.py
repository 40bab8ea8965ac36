"""Mutation burden, novel peptides and gene annotation (Lehtiö 2021)."""
