"""Trends whose penalty is chosen by cross-validation."""

from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.trend.solve import Curves, solve, sort_points, working_bytes

SHARES = np.geomspace(1, 1e-3, 13)
"""The candidates, as shares of the least penalty that gives a straight line."""
OPERATIONS_PER_POINT = 200 * len(SHARES)
"""Roughly, for one fold: each candidate takes a few rounds of two sweeps."""


class Tuned(NamedTuple):
    """Curves x samples."""

    curves: Curves
    fitted: Array
    held_out: Array  # each sample's prediction from the other folds
    penalty: Array  # per curve


def tune(backend: Backend, x: Array, y: Array, shares: Array, folds: Array, n_folds: int) -> Tuned:
    """Take the largest of `shares` whose error is within one standard error of the least.

    The least error itself often belongs to a fit that bends at noise. `folds` is per sample.
    """
    xp = backend.xp
    curves, rows = sort_points(xp, x, y), xp.arange(len(x))
    held_out = solve(backend, curves, shares[None], True, folds, n_folds)[0]
    squares = held_out - y[:, None]
    known = ~xp.isnan(squares[:, 0])
    squares *= squares
    xp.fmax(squares, 0.0, squares)  # NaN becomes zero
    count = xp.maximum(known.sum(axis=1), 1)
    error = squares.sum(axis=2) / count[:, None]
    best = error.argmin(axis=1)
    least = error[rows, best]
    scatter = ((squares[rows, best] - least[:, None]) ** 2 * known).sum(axis=1)
    bound = least + xp.sqrt(scatter / (count * xp.maximum(count - 1, 1)))
    chosen = (error <= bound[:, None]).argmax(axis=1)
    share = shares[chosen]
    fitted, straight = solve(backend, curves, share.reshape(-1, 1), True)
    return Tuned(curves, fitted[:, 0], held_out[rows, chosen], share * straight)


def tuning_bytes(points: int, n_folds: int) -> int:
    """What `tune` needs per curve."""
    return working_bytes(points, 2 * len(SHARES) + 6, n_folds)
