"""Resamples and permutations of samples, as weights that all genes share."""

from typing import NamedTuple

import numpy as np

from gpuomics.kernels.correlation.weights import LANES

MOST_LEFT_OUT = 1000
"""Beyond this many units, the jackknife leaves out blocks of them."""


class Resamples(NamedTuple):
    """The columns of `weights`: all samples, the jackknife, the bootstrap, and padding."""

    weights: np.ndarray
    ends: tuple[int, ...]  # where each stratum's jackknife columns end, counted from the first
    n_resamples: int


def draw_resamples(
    units: np.ndarray, classes: np.ndarray, n_resamples: int, seed: int
) -> Resamples:
    """Draw whole units with replacement, within strata. Both are codes from 0, per sample.

    Each class is a stratum, and units with samples in both classes form a third.
    """
    rng, stratum = np.random.default_rng(seed), _strata(units, classes)
    drawn, block = np.zeros((len(stratum), n_resamples)), np.zeros(len(stratum), int)
    ends, start = [], 0
    for members in (np.flatnonzero(stratum == code) for code in np.unique(stratum)):
        size = len(members)
        cells = rng.integers(size, size=(n_resamples, size)) * n_resamples
        cells += np.arange(n_resamples)[:, None]
        drawn[members] = np.bincount(cells.ravel(), minlength=cells.size).reshape(size, -1)
        blocks = min(size, MOST_LEFT_OUT)
        block[members] = start + rng.permutation(size) % blocks
        start += blocks
        ends.append(start)
    left_in = block[:, None] != np.arange(start)
    weights = np.column_stack([np.ones(len(stratum)), left_in, drawn])[units]
    return Resamples(_padded(weights), tuple(ends), n_resamples)


def draw_permutations(units: np.ndarray, classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Samples x columns: `classes` (0 or 1), `count` permutations of them, and padding.

    Units of one class exchange their labels. A unit that has both swaps them, or does not.
    """
    rng, stratum = np.random.default_rng(seed), _strata(units, classes)
    pure = stratum < 2
    swapped = rng.random((count, len(stratum))) < 0.5
    swapped[:, pure] = rng.permuted(np.tile(stratum[pure], (count, 1)), axis=1) != stratum[pure]
    return _padded(np.column_stack([classes, classes[:, None] != swapped.T[units]]))


def _strata(units: np.ndarray, classes: np.ndarray) -> np.ndarray:
    share = np.bincount(units, classes) / np.bincount(units)
    return np.where(share % 1 == 0, share, 2).astype(int)


def _padded(weights: np.ndarray) -> np.ndarray:
    padding = ((0, 0), (0, -weights.shape[1] % LANES))
    return np.ascontiguousarray(np.pad(weights.astype(float), padding, mode="edge"))
