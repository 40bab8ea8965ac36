"""Mutation burden, novel peptides and annotation (Lehtiö et al., 2021)."""
