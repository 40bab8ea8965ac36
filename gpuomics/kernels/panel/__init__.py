"""Classifiers on every prefix of a ranking, each built on the last."""
