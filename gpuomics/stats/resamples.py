"""Resamples and permutations of samples, as weights that all genes share."""

from typing import NamedTuple

import numpy as np

from gpuomics.kernels.correlation.weights import LANES

MOST_LEFT_OUT = 1000
"""Beyond this many units, the jackknife leaves out blocks of them."""
WEIGHT = np.uint8
"""The chance that a resample draws one unit 256 times is below 1e-500."""
DRAWS_AT_ONCE = 2**15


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
    strata = [np.flatnonzero(stratum == code) for code in np.unique(stratum)]
    ends = np.cumsum([min(len(members), MOST_LEFT_OUT) for members in strata]).tolist()
    first = 1 + ends[-1]
    weights = np.ones((len(stratum), first + n_resamples), WEIGHT)
    for members, start, end in zip(strata, [0, *ends], ends, strict=False):
        weights[members, first:] = _times_drawn(rng, len(members), n_resamples).T
        weights[members, 1 + start + rng.permutation(len(members)) % (end - start)] = 0
    return Resamples(_padded(weights[units]), tuple(ends), n_resamples)


def _times_drawn(rng: np.random.Generator, size: int, n_resamples: int) -> np.ndarray:
    """Resamples x units. A few resamples are drawn at a time, which stay in the cache."""
    counts = np.empty((n_resamples, size), WEIGHT)
    step = max(1, DRAWS_AT_ONCE // size)
    offsets = size * np.arange(step)[:, None]
    for start in range(0, n_resamples, step):
        some = counts[start : start + step]
        cells = rng.integers(size, size=some.shape)
        cells += offsets[: len(some)]
        some[:] = np.bincount(cells.ravel(), minlength=cells.size).reshape(some.shape)
    return counts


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
    return np.ascontiguousarray(np.pad(weights.astype(WEIGHT, copy=False), padding, mode="edge"))
