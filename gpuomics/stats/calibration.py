"""Probabilities from scores, by logistic regression."""

import numpy as np
from scipy.special import expit

MOST_STEPS = 50


def cross_validated_probability(
    scores: np.ndarray, positive: np.ndarray, training: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Each item's probability of being positive, if both classes were equally common.

    The fit is scikit-learn's `LogisticRegression(class_weight="balanced")` on the `training`
    items' z-scores. Those items get their probability from a fit without their fold.
    """
    known, truth, fold = scores[training], positive[training], folds[training]
    if truth.all() or not truth.any():
        return np.full(len(scores), np.nan)
    z = (scores - known.mean()) / (known.std() or 1.0)
    used = fold != np.arange(folds.max() + 2)[:, None]  # the last row uses every fold
    sizes = np.where(truth, *((used & side).sum(axis=1)[:, None] for side in (truth, ~truth)))
    weights = used * used.sum(axis=1, keepdims=True) / (2 * np.maximum(sizes, 1))
    slope, intercept = _logistic(z[training], truth, weights)
    fit = np.where(training, folds, -1)
    return np.asarray(expit(slope[fit] * z + intercept[fit]))


def _logistic(z: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """A slope, with a penalty of half its square, and an intercept per row of `weights`."""
    slope, intercept = np.zeros((2, len(weights)))
    for _ in range(MOST_STEPS):
        fitted = expit(slope[:, None] * z + intercept[:, None])
        error, curvature = weights * (truth - fitted), weights * fitted * (1 - fitted)
        pull, lift = (error * z).sum(axis=1) - slope, error.sum(axis=1)
        zz, z1 = (curvature * z * z).sum(axis=1) + 1, (curvature * z).sum(axis=1)
        ones = curvature.sum(axis=1) + 1e-12
        step = np.array([ones * pull - z1 * lift, zz * lift - z1 * pull]) / (zz * ones - z1 * z1)
        slope, intercept = slope + step[0], intercept + step[1]
        if abs(step).max() < 1e-7:
            break
    return slope, intercept


def reliability(probability: np.ndarray, positive: np.ndarray, bins: int = 5) -> np.ndarray:
    """Rows of mean probability, share of positives and count, in bins of equal size."""
    parts = np.array_split(np.argsort(probability, kind="stable"), min(bins, len(probability)))
    return np.array([(probability[p].mean(), positive[p].mean(), len(p)) for p in parts]).T


def calibration_error(probability: np.ndarray, positive: np.ndarray) -> float:
    """The mean distance between `reliability`'s first two rows; NaN if there is nothing."""
    if not len(probability):
        return np.nan
    expected, found, counts = reliability(probability, positive)
    return float(np.average(abs(expected - found), weights=counts))
