"""Ranked and scaled features for each fold: what the four classifiers learn from."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from gpuomics.tables.arrays import Array, namespace, to_host

Compute = tuple[str | None, int | None]
"""The backend, and `n_jobs`."""


class UnitScale(NamedTuple):
    """Weka's preparation: the training range becomes 0 to 1, and missing values the mean."""

    low: np.ndarray
    extent: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, x: Array) -> "UnitScale":
        """Learn from features x samples. A feature without values counts as constant."""
        xp = namespace(x)
        known = ~xp.isnan(x)
        count = to_host(known.sum(axis=1))
        low = np.where(count > 0, to_host(xp.where(known, x, np.inf).min(axis=1)), 0.0)
        high = np.where(count > 0, to_host(xp.where(known, x, -np.inf).max(axis=1)), 0.0)
        return cls(low, high - low, to_host(xp.nansum(x, axis=1)) / np.maximum(count, 1))

    def apply(self, x: Array) -> Array:
        """New values may lie outside 0 to 1. A constant feature's are all 0."""
        xp = namespace(x)
        low, extent, mean = (xp.asarray(field)[:, None] for field in self)
        return (xp.where(xp.isnan(x), mean, x) - low) / xp.where(extent > 0, extent, np.inf)


class Folds(NamedTuple):
    """A final fit is one fold that holds nothing out."""

    x: Array  # folds x features in that fold's rank order x samples, on that fold's scale
    fold_of: np.ndarray  # the fold that holds each sample out; -1 for none
    codes: np.ndarray
    n_classes: int
    sizes: np.ndarray  # of the prefixes, rising

    def held_out(self) -> np.ndarray:
        """Folds x places: each fold's own samples, padded with sample 0."""
        places = np.zeros((len(self.x), np.bincount(self.fold_of).max()), np.int64)
        places[self._used(places.shape[1])] = np.argsort(self.fold_of, kind="stable")
        return places

    def by_sample(self, calls: np.ndarray) -> np.ndarray:
        """Folds x sizes x places, as sizes x samples."""
        in_fold_order = calls.transpose(1, 0, 2)[:, self._used(calls.shape[2])]
        return np.asarray(in_fold_order[:, np.argsort(np.argsort(self.fold_of, kind="stable"))])

    def _used(self, places: int) -> np.ndarray:
        return np.arange(places) < np.bincount(self.fold_of)[:, None]


class Learner(Protocol):
    """One of the classifiers. What `fit` returns can be stored."""

    def cross_validate(self, folds: Folds) -> np.ndarray:
        """Each sample's class when it is held out, sizes x samples."""

    def fit(self, folds: Folds, panel: pd.Index) -> dict[str, Any]:
        """Learn from the only fold."""

    def support(self, fitted: dict[str, Any], x: Array, n_classes: int) -> np.ndarray:
        """Samples x classes for scaled features x samples. The first maximum is the call."""

    def check(self, fitted: dict[str, Any], n_features: int, n_classes: int) -> None:
        """Raise ValueError unless stored values fit together."""
