"""Kernel ridge regression of many proteins on one transcriptome, and terms to stack on it."""
