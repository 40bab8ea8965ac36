"""Differential abundance between classes, by limma or DEqMS."""
