"""Scores per column of samples x targets, over the samples where both arrays have a value."""

import math

import numpy as np

LEAST_SCORED = 5


def pearson(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Pearson's r; 0 if either side is constant, and NaN below `LEAST_SCORED` values."""
    observed, predicted, count = _paired(observed, predicted)
    left, right = _centred(observed, count), _centred(predicted, count)
    norm = np.sqrt(_sum(left**2)) * np.sqrt(_sum(right**2))
    r = _sum(left * right) / np.where(norm > 0, norm, np.inf)
    return np.where(count >= LEAST_SCORED, r.clip(-1, 1), np.nan)


def nrmse(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Root mean squared error over the observed range; NaN without a range or enough values."""
    observed, predicted, count = _paired(observed, predicted)
    extent = np.fmax.reduce(observed, axis=1) - np.fmin.reduce(observed, axis=1)
    extent = np.where((count >= LEAST_SCORED) & (extent > 0), extent, np.nan)
    return np.asarray(np.sqrt(_sum((observed - predicted) ** 2) / np.maximum(count, 1)) / extent)


def r_squared(
    observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The share of variance explained, with a weight per sample; NaN where there is none."""
    weights = np.ones(len(observed)) if weights is None else weights
    observed, predicted, _ = _paired(observed, predicted)
    total = _sum(~np.isnan(observed) * weights)
    spread = _sum(weights * _centred(observed, total, weights) ** 2)
    error = _sum(weights * (observed - predicted) ** 2)
    return np.asarray(1 - error / np.where(spread > 0, spread, np.nan))


def mean_of_known(values: np.ndarray) -> float:
    """The mean of the values that are not NaN, exact whatever their order."""
    known = values[~np.isnan(values)]
    return math.fsum(known) / len(known) if len(known) else math.nan


def _paired(observed: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, ...]:
    """As contiguous rows, which NumPy sums alike however many there are."""
    known = ~(np.isnan(observed) | np.isnan(predicted))
    rows = (np.ascontiguousarray(np.where(known, side, np.nan).T) for side in (observed, predicted))
    return *rows, known.sum(axis=0)


def _sum(rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.nansum(rows, axis=1))


def _centred(rows: np.ndarray, count: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    rows = rows - np.fmin.reduce(rows, axis=1)[:, None]  # a constant becomes exactly zero
    return np.asarray(rows - (_sum(weights * rows) / np.where(count > 0, count, 1))[:, None])
