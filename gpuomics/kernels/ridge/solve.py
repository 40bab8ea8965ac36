"""Each protein's exact ridge fit on its own samples, from one shared inverse.

Solves are stacked, one per protein, and padded by that protein's own count alone. So no protein's
rounding depends on which others are in its batch. `places` numbers the proteins for `tiles`.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array
from gpuomics.kernels.ridge.prior import Prior, shared_between
from gpuomics.kernels.ridge.tiles import product
from gpuomics.tables.arrays import to_host

PADDING = 8
PSEUDO_SAMPLES = 4
SOFT_LIMIT = 1.5
"""In deviations of the leave-one-out error; about Huber's usual constant."""


class System(NamedTuple):
    """The covariance of all samples, without the own transcript's term."""

    prior: Prior
    covariance: Array
    inverse: Array
    towards_new: Array  # how each sample's kernel counts for a new sample of the first cohort
    first_cohort: Array


class Fit(NamedTuple):
    """A row per protein. Predict with dual . kernel + slope x transcript + intercept."""

    dual: Array
    slope: Array
    intercept: Array
    spread: Array  # proportional to the error to expect


def build_system(xp: ModuleType, kernel: Array, cohort: Array, prior: Prior) -> System:
    """Invert once, for all proteins."""
    weights = prior.kernel_ratio * shared_between(xp, cohort, prior.sharing)
    covariance = weights * kernel + xp.diag(prior.sample_noise) + shared_between(xp, cohort, 0.0)
    return System(prior, covariance, xp.linalg.inv(covariance), weights[0], cohort == 0)


def fit_proteins(
    xp: ModuleType, system: System, y: Array, own: Array, observed: Array, places: np.ndarray
) -> Fit:
    """`y` and its `own` transcripts are proteins x samples, zero where not `observed`.

    Proteomic noise has heavy tails. So values that a first fit, left without them, misses widely
    are drawn towards its prediction, and the fit is repeated.
    """
    prior, count = system.prior, observed.sum(axis=1)
    alpha, _, squares = solve_ridge(xp, system, y, own, observed, places)
    missed = alpha / xp.diag(system.inverse)
    typical = xp.sqrt((missed**2).sum(axis=1) / xp.maximum(count, 1))[:, None] + 1e-12
    tamed = y - missed + SOFT_LIMIT * typical * xp.tanh(missed / (SOFT_LIMIT * typical))
    alpha, slope, _ = solve_ridge(xp, system, tamed, own, observed, places)

    noise = (squares + PSEUDO_SAMPLES * prior.noise) / (count + PSEUDO_SAMPLES)
    # Noise and kernel trade off between fits. The error of a left-out sample holds both.
    variance = (
        noise * (system.first_cohort / xp.diag(system.inverse)).sum() / system.first_cohort.sum()
    )
    # The z-scores' own mean and deviation are the less certain, the fewer values gave them.
    own_count = (observed & system.first_cohort).sum(axis=1)
    spread = xp.sqrt(variance * (own_count + 2) / xp.maximum(own_count - 1.5, 0.5))
    return Fit(alpha * system.towards_new, slope, (alpha * system.first_cohort).sum(axis=1), spread)


def solve_ridge(
    xp: ModuleType, system: System, y: Array, own: Array, observed: Array, places: np.ndarray
) -> tuple[Array, Array, Array]:
    """The posterior means of the samples' weights and of the slope, and the misfit."""
    prior = system.prior
    sides = xp.stack([y - prior.slope * own, own], axis=1)
    solved = solve_on_observed(xp, system, sides, observed, places)
    products = solved @ sides.transpose(0, 2, 1)
    change = products[:, 0, 1] / (products[:, 1, 1] + 1 / prior.slope_ratio)
    alpha = solved[:, 0] - change[:, None] * solved[:, 1]
    return alpha, prior.slope + change, products[:, 0, 0] - change * products[:, 0, 1]


def solve_on_observed(
    xp: ModuleType, system: System, sides: Array, observed: Array, places: np.ndarray
) -> Array:
    """Solve the covariance of each protein's `observed` samples for `sides` (proteins x k x n).

    It works on whichever is smaller: the observed samples, or the missing ones, whose block of the
    shared inverse takes them out again.
    """
    n_samples = observed.shape[1]
    counts = to_host(observed.sum(axis=1))
    direct = 2 * counts < n_samples
    sizes = np.where(direct, counts, n_samples - counts)
    sizes = np.minimum(-(-sizes // PADDING) * PADDING, n_samples)
    solved, spread = sides.copy(), product(xp, sides, system.inverse, places)
    for is_direct, size in sorted(set(zip(direct.tolist(), sizes.tolist(), strict=True))):
        rows = xp.asarray(np.flatnonzero((direct == is_direct) & (sizes == size)))
        if is_direct:
            solved[rows] = _solve_block(xp, system.covariance, sides[rows], observed[rows], size)
        elif size:
            solved[rows] -= _solve_block(xp, system.inverse, spread[rows], ~observed[rows], size)
    corrected = product(xp, solved, system.inverse, places) * observed[:, None]
    return xp.where(xp.asarray(direct)[:, None, None], solved, corrected)


def _solve_block(xp: ModuleType, matrix: Array, sides: Array, inside: Array, size: int) -> Array:
    """Solve each protein's block of `matrix`, padded to `size` by the identity; zero outside."""
    places = xp.argsort(~inside, axis=1, kind="stable")[:, :size]
    real = xp.take_along_axis(inside, places, axis=1)
    block = matrix[places[:, :, None], places[:, None, :]]
    block = xp.where(real[:, :, None] & real[:, None, :], block, xp.eye(size))
    rows, sides = xp.arange(len(sides))[:, None], sides.transpose(0, 2, 1)
    solution = xp.zeros(sides.shape)
    solution[rows, places] = xp.linalg.solve(block, sides[rows, places] * real[:, :, None])
    return solution.transpose(0, 2, 1)
