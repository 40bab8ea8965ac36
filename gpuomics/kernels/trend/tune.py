"""Trends whose penalty is chosen by cross-validation."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.trend.solve import ROWS, solve

SHARES = np.geomspace(1, 1e-3, 13)
"""The candidates, as shares of the least penalty that gives a straight line."""


class Tuned(NamedTuple):
    """Curves x points, sorted by position with NaN last, except where noted."""

    x: Array
    fitted: Array
    held_out: Array  # each point's prediction from the other folds, in the order given
    penalty: Array  # per curve


def sort_points(xp: Any, x: Array, y: Array) -> tuple[Array, Array, Array]:
    """`x` and `y` along each curve's complete points, and that order."""
    x = xp.where(xp.isnan(y), np.nan, x)
    order = xp.argsort(x, axis=1, kind="stable")
    return xp.take_along_axis(x, order, axis=1), xp.take_along_axis(y, order, axis=1), order


def unsort(xp: Any, values: Array, order: Array) -> Array:
    """The inverse of `sort_points`, along the last axis."""
    return xp.take_along_axis(values, xp.argsort(order, axis=-1), axis=-1)


def tune(backend: Backend, x: Array, y: Array, folds: Array, n_folds: int) -> Tuned:
    """Take the largest penalty whose error is within one standard error of the least.

    The least error itself often belongs to a fit that bends at noise. `folds` is per point.
    """
    xp = backend.xp
    x, y, order = sort_points(xp, x, y)
    fold = folds[order]
    inside = fold[:, None, :] == xp.arange(n_folds + 1)[:, None]  # the last has no points
    shares = xp.asarray(SHARES)
    fits, straight = solve(backend, x, y, (~inside).astype(np.float64), shares, True)
    held_out = xp.take_along_axis(fits, fold[:, None, None, :], axis=1)[:, 0]
    squares = xp.ascontiguousarray((held_out - y[:, None]) ** 2)
    known = ~xp.isnan(squares)
    count = xp.maximum(known.sum(axis=2), 1)
    error = xp.where(known, squares, 0.0).sum(axis=2) / count
    scatter = xp.where(known, (squares - error[:, :, None]) ** 2, 0.0).sum(axis=2)
    bound = error + xp.sqrt(scatter / (count * xp.maximum(count - 1, 1)))
    curves = xp.arange(len(x))
    chosen = (error <= bound[curves, error.argmin(axis=1)][:, None]).argmax(axis=1)
    fitted = xp.ascontiguousarray(fits[curves, n_folds, chosen])
    penalty = shares[chosen] * straight[:, n_folds]
    return Tuned(x, fitted, unsort(xp, held_out[curves, chosen], order), penalty)


def working_bytes(points: int, n_folds: int) -> int:
    """What `tune` needs per curve."""
    return 8 * points * ((n_folds + 1) * (len(SHARES) + ROWS + 2) + 6 * len(SHARES))
