"""Subtype classifiers: SVM-RFE and top-scoring pairs."""
