"""Turn a classifier's scores into probabilities, by how its held-out scores fared."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, softmax

MOST_STEPS = 50
UNINFORMED = np.array([0.0, 1.0])
"""The weights of the scores and of the log class shares, if the scores say nothing."""
PENALTIES = 1 / np.array([2.5, 2.0]) ** 2
"""They draw both weights gently towards `UNINFORMED`, so that flawless scores keep some doubt."""
OVERDISPERSION = 2.0
"""Held-out scores share training samples, so their luck varies about twice as much as usual."""
LEAST_SLOPE = 1e-4
"""Even useless scores keep their order, so that probabilities and scores rank samples alike."""


class Calibrator(NamedTuple):
    """Probabilities are the softmax of `slope` x scores + `offsets`."""

    slope: float
    offsets: np.ndarray  # per class
    belief: float  # the chance that the scores are more than noise

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        codes: np.ndarray,
        shares: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> "Calibrator":
        """Learn from held-out scores, samples x classes, for classes as common as `shares` says.

        This is temperature scaling (Guo et al. 2017) with a second weight, for the log class
        shares. Both are then drawn towards `UNINFORMED` by the chance that the scores are noise.
        Rows with a missing score are left out. Repeats of a sample should share a weight of 1.
        """
        known, log_shares = np.isfinite(scores).all(axis=1), np.log(shares)
        weights = np.ones(len(codes)) if weights is None else weights
        scores, codes, weights = scores[known], codes[known], weights[known]
        if len(np.unique(codes)) < 2:
            return cls(LEAST_SLOPE, log_shares, 0.0)
        weights = _matching_shares(weights, codes, shares)
        leads = np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)[:, 0]
        unit = float(np.sqrt(np.average(leads**2, weights=weights))) or 1.0
        terms = np.stack([scores / unit, np.broadcast_to(log_shares, scores.shape)], axis=2)
        fitted, gain = _most_likely(terms, codes, weights)
        # Schwarz's approximation to the odds that the scores are more than noise.
        log_odds = gain / OVERDISPERSION - np.log(max(weights.sum(), 1)) / 2
        belief = expit(log_odds) if fitted[0] > 0 else 0.0
        slope, of_shares = UNINFORMED + belief * (fitted - UNINFORMED)
        return cls(float(max(slope, LEAST_SLOPE) / unit), of_shares * log_shares, float(belief))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Samples x classes."""
        return np.asarray(softmax(self.slope * scores + self.offsets, axis=1))


def class_shares(codes: np.ndarray) -> np.ndarray:
    """How common each class is."""
    return np.bincount(codes) / len(codes)


def cross_calibrated(
    scores: np.ndarray,
    codes: np.ndarray,
    shares: np.ndarray,
    fold_of: np.ndarray,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """The probabilities of held-out scores, each from a calibrator that did not see its fold."""
    probabilities = np.empty(scores.shape)
    for fold in np.unique(fold_of):
        others = np.where((fold_of == fold)[:, None], np.nan, scores)
        calibrator = Calibrator.of(others, codes, shares, weights)
        probabilities[fold_of == fold] = calibrator.probabilities(scores[fold_of == fold])
    return probabilities


def _matching_shares(weights: np.ndarray, codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Weights under which the classes have `shares`. They sum to the effective sample size."""
    factor = shares[codes] / np.bincount(codes, weights)[codes]
    return np.asarray(weights * factor * (weights @ factor) / (weights @ factor**2))


def _most_likely(
    terms: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weights of `terms` (samples x classes x 2), and their gain in log likelihood."""
    rows = np.arange(len(codes))

    def loss(point: np.ndarray) -> float:
        surprise = -weights @ log_softmax(terms @ point, axis=1)[rows, codes]
        return float(surprise + PENALTIES @ (point - UNINFORMED) ** 2 / 2)

    point = UNINFORMED
    first = current = loss(point)
    for _ in range(MOST_STEPS):  # Newton's method, with steps halved until they gain
        chances = softmax(terms @ point, axis=1)[:, :, None]
        centred = terms - (chances * terms).sum(axis=1, keepdims=True)
        pull = weights @ centred[rows, codes] - PENALTIES * (point - UNINFORMED)
        curvature = np.einsum("nka,nkb->ab", weights[:, None, None] * chances * centred, centred)
        step = np.linalg.solve(curvature + np.diag(PENALTIES), pull)
        while (reached := loss(point + step)) > current and abs(step).max() > 1e-6:
            step /= 2
        point, current = point + step, reached
        if abs(step).max() <= 1e-6:
            break
    return point, first - current
