"""Subtype classifiers, by SVM-RFE or top-scoring pairs (Lehtiö et al., 2021)."""
