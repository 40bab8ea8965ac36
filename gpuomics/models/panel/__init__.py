"""Incremental feature selection: a ranking, a curve over its prefixes, and a classifier."""

from gpuomics.models.panel.estimator import CLASSIFIERS, PanelClassifier

__all__ = ["CLASSIFIERS", "PanelClassifier"]
