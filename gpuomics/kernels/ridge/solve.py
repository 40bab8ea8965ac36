"""Each protein's exact ridge fit on its own samples, from one shared inverse.

No protein's rounding depends on which others are in its batch. `places` numbers the proteins, as
`tiles.product` needs for that.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.ridge.blocks import Blocks, eliminate, solve_blocks
from gpuomics.kernels.ridge.prior import Prior, shared_between
from gpuomics.kernels.ridge.tiles import product

PSEUDO_SAMPLES = 4
SOFT_LIMIT = 1.5
"""In deviations of the leave-one-out error; about Huber's usual constant."""


class System(NamedTuple):
    """The covariance of all samples, without the own transcript's term."""

    prior: Prior
    matrices: Array  # the inverse of the covariance, and the covariance itself
    towards_new: Array  # how each sample's kernel counts for a new sample of the first cohort
    first_cohort: Array

    @property
    def inverse(self) -> Array:
        """Of the covariance."""
        return self.matrices[0]


class Observed(NamedTuple):
    """Which samples each protein has, and what that leaves to solve.

    A protein's block is the smaller of two: the covariance of its observed samples (`direct`), or
    the shared inverse's block for its missing ones, which takes them out again.
    """

    mask: Array  # proteins x samples
    direct: Array
    blocks: Blocks
    places: np.ndarray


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
    inverse = xp.linalg.inv(covariance)
    matrices = xp.ascontiguousarray(xp.stack([(inverse + inverse.T) / 2, covariance]))
    return System(prior, matrices, weights[0], cohort == 0)


def observe(backend: Backend, system: System, mask: Array, places: np.ndarray) -> Observed:
    """Do the costly part of solving, which all fits on the same samples share."""
    direct = 2 * mask.sum(axis=1) < mask.shape[1]
    blocks = eliminate(backend, system.matrices, direct, mask == direct[:, None])
    return Observed(mask, direct, blocks, places)


def fit_proteins(
    backend: Backend, system: System, y: Array, own: Array, observed: Array, places: np.ndarray
) -> Fit:
    """`y` and its `own` transcripts are proteins x samples, zero where not `observed`.

    Proteomic noise has heavy tails. So a value that lies far from its leave-one-out prediction is
    drawn towards that prediction, and the fit is repeated.
    """
    xp, prior, count = backend.xp, system.prior, observed.sum(axis=1)
    samples = observe(backend, system, observed, places)
    alpha, _, squares = solve_ridge(backend, system, y, own, samples)
    missed = alpha / xp.diag(system.inverse)
    typical = xp.sqrt((missed**2).sum(axis=1) / xp.maximum(count, 1))[:, None] + 1e-12
    tamed = y - missed + SOFT_LIMIT * typical * xp.tanh(missed / (SOFT_LIMIT * typical))
    alpha, slope, _ = solve_ridge(backend, system, tamed, own, samples)

    noise = (squares + PSEUDO_SAMPLES * prior.noise) / (count + PSEUDO_SAMPLES)
    # Noise and kernel trade off between fits. The error of a left-out sample holds both.
    variance = (
        noise * (system.first_cohort / xp.diag(system.inverse)).sum() / system.first_cohort.sum()
    )
    # With few values, the mean and deviation behind the z-scores are uncertain too.
    own_count = (observed & system.first_cohort).sum(axis=1)
    spread = xp.sqrt(variance * (own_count + 2) / xp.maximum(own_count - 1.5, 0.5))
    return Fit(alpha * system.towards_new, slope, (alpha * system.first_cohort).sum(axis=1), spread)


def solve_ridge(
    backend: Backend, system: System, y: Array, own: Array, observed: Observed
) -> tuple[Array, Array, Array]:
    """The posterior means of the samples' weights and of the slope, and the misfit."""
    prior = system.prior
    residual = y - prior.slope * own
    solved = _solve_on_observed(backend, system, backend.xp.stack([residual, own], 1), observed)
    for_residual, for_own = solved[:, 0], solved[:, 1]
    misfit, cross = (for_residual * residual).sum(axis=1), (for_residual * own).sum(axis=1)
    change = cross / ((for_own * own).sum(axis=1) + 1 / prior.slope_ratio)
    return for_residual - change[:, None] * for_own, prior.slope + change, misfit - change * cross


def _solve_on_observed(backend: Backend, system: System, sides: Array, observed: Observed) -> Array:
    """Solve the covariance of each protein's observed samples for `sides` (proteins x k x n)."""
    xp, direct = backend.xp, observed.direct[:, None, None]
    as_if_complete = product(xp, sides, system.inverse, observed.places)
    solved = solve_blocks(backend, observed.blocks, xp.where(direct, sides, as_if_complete))
    corrected = product(xp, sides - solved, system.inverse, observed.places)
    return xp.where(direct, solved, corrected * observed.mask[:, None])
