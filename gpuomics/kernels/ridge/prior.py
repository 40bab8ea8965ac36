"""What all proteins share, learned by marginal likelihood.

A protein's z-scores are normal, with mean `slope` x its transcript t, and covariance

    noise x (kernel_ratio x K + slope_ratio x t t' + diag(sample_noise) + same cohort)

where K is the linear kernel of all transcripts, multiplied by `sharing` between cohorts.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array
from gpuomics.tables.arrays import to_host

# Grids, unlike an optimiser's path, give the same answer on every device.
KERNEL_RATIOS = 2.0 ** np.arange(-7, 5.1, 0.5)
SLOPE_RATIOS = 2.0 ** np.arange(-9, 1.0)
SHARINGS = (0.0, 0.25, 0.5, 0.75, 1.0)
LEARNED_FROM = 2000
"""The most completely measured proteins, whose few gaps can be filled with the mean."""
PSEUDO_PROTEINS = 20


class Prior(NamedTuple):
    """The parameters in the module's formula."""

    slope: float
    slope_ratio: float
    kernel_ratio: float
    sharing: float
    noise: float
    sample_noise: Array


def shared_between(xp: ModuleType, cohort: Array, sharing: float) -> Array:
    """Samples x samples: 1 within a cohort, and `sharing` between two."""
    return xp.where(cohort[:, None] == cohort[None, :], 1.0, sharing)


def learn_prior(
    xp: ModuleType, kernel: Array, cohort: Array, y: Array, own: Array, observed: Array
) -> Prior:
    """`y` and its `own` transcripts are samples x proteins, zero where not `observed`."""
    slope = float((own * y).sum()) / max(float((own * own).sum()), 1.0)
    squares, counts = ((y - slope * own) ** 2).sum(axis=1), observed.sum(axis=1)
    typical = max(float(squares.sum()) / float(counts.sum()), 1e-6)
    sample_noise = (squares / typical + PSEUDO_PROTEINS) / (counts + PSEUDO_PROTEINS)

    chosen = xp.argsort(-observed.sum(axis=0), kind="stable")[:LEARNED_FROM]
    root = xp.sqrt(sample_noise)[:, None]
    # Centring emptied each cohort's mean. Left in, it would pass for a direction without noise.
    means = shared_between(xp, cohort, 0.0) / sample_noise
    contrasts = (xp.eye(len(y)) - means / means.sum(axis=1, keepdims=True)) / root
    y, own, cells = contrasts @ y[:, chosen], contrasts @ own[:, chosen], observed[:, chosen].sum()
    n_cohorts, candidates = int(cohort.max()) + 1, []
    for sharing in SHARINGS if n_cohorts > 1 else (1.0,):
        covariance = contrasts @ (kernel * shared_between(xp, cohort, sharing)) @ contrasts.T
        likeliest = _likeliest(xp, covariance, y, own, len(y) - n_cohorts, float(cells))
        candidates.append((*likeliest, sharing))
    _, slope, slope_ratio, kernel_ratio, noise, sharing = max(candidates)
    return Prior(slope, slope_ratio, kernel_ratio, sharing, noise, sample_noise)


def _likeliest(
    xp: ModuleType, kernel: Array, y: Array, own: Array, freedom: int, cells: float
) -> tuple[float, float, float, float, float]:
    """In the kernel's eigenbasis, each point of the grid costs only a weighted sum."""
    eigenvalues, vectors = xp.linalg.eigh(kernel)
    y, own = vectors.T @ y, vectors.T @ own
    variances = 1 + KERNEL_RATIOS[:, None] * np.maximum(to_host(eigenvalues), 0)
    yy, ty, tt = (
        to_host(xp.asarray(1 / variances) @ cross) for cross in (y * y, own * y, own * own)
    )

    ratio = SLOPE_RATIOS[:, None, None]
    damping = 1 + ratio * tt  # slope ratios x kernel ratios x proteins
    slope = (ty / damping).sum(axis=2) / np.maximum((tt / damping).sum(axis=2), 1e-9)
    mean = slope[:, :, None]
    squares = yy - 2 * mean * ty + mean**2 * tt - ratio * (ty - mean * tt) ** 2 / damping
    squares = np.maximum(squares.sum(axis=2), 1e-9)
    likelihood = -y.shape[1] * (freedom * np.log(squares) + np.log(variances).sum(axis=1))
    likelihood -= np.log(damping).sum(axis=2)
    best = np.unravel_index(likelihood.argmax(), likelihood.shape)
    ratios = float(SLOPE_RATIOS[best[0]]), float(KERNEL_RATIOS[best[1]])
    return float(likelihood[best]), float(slope[best]), *ratios, float(squares[best]) / cells
