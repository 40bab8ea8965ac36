"""What the rest of the proteome says about each protein.

Proteins that rise and fall together borrow each other's transcripts. Most of their correlation
comes from a few broad factors, though, so it is also measured after whitening those away.
"""

import math
from types import ModuleType
from typing import NamedTuple

from gpuomics.backend import Array
from gpuomics.kernels.ridge.prior import Prior
from gpuomics.kernels.ridge.tiles import product
from gpuomics.tables.arrays import to_host

NEIGHBOURS = 64
SHARPNESS = (3.0, 1.0)
"""A neighbour's weight grows by so many e-folds per deviation of similarity: near, then wide."""
WHITENING_FLOOR = 0.5
"""Added to the spectrum of z-scores, whose mean is 1, so that only broad factors are removed."""


class Proteome(NamedTuple):
    """Arrays of proteins x samples, unless noted. Duals are of the first cohort's kernel."""

    slope: Array  # per protein, with the broad factors controlled for
    explained: Array  # the dual that predicts the own transcript from all others
    rest: Array  # the dual that predicts what the own transcript leaves
    coupling: Array  # samples x samples: from a transcript to its components' extra slopes
    protein: Array  # unit rows, all cohorts
    white_protein: Array
    white_transcript: Array


class Neighbours(NamedTuple):
    """Proteins x neighbours."""

    places: Array
    weightings: list[Array]  # each row sums to under 1


def describe_proteome(
    xp: ModuleType,
    kernel: Array,
    blocks: list[slice],
    prior: Prior,
    y: Array,
    own: Array,
    observed: Array,
) -> Proteome:
    """`y` (zero where not `observed`) and `own` are samples x proteins; `blocks` are cohorts."""
    counts = xp.sqrt(xp.maximum(observed.sum(axis=1), 1))[:, None]
    slope = _refined_slopes(xp, blocks, prior, y, own * observed, counts)
    first = blocks[0]
    own_kernel, measured = kernel[first, first], own[first] * observed[first]
    coupling = _coupling(xp, own_kernel, prior, y[first], measured)
    smoother = xp.linalg.inv(own_kernel + xp.diag(prior.sample_noise[first] / prior.kernel_ratio))
    rest = (y[first] - slope * measured).T @ smoother
    del measured  # each of these arrays is as large as the protein table
    covariances = [_gram(y[block] / counts[block]) for block in blocks]
    white_y = _whitened_rows(xp, blocks, covariances, y)
    white_own = _whitened_rows(xp, blocks, [kernel[block, block] for block in blocks], own)
    protein = _to_unit_rows(xp, y.T.copy())
    return Proteome(slope, own[first].T @ smoother, rest, coupling, protein, white_y, white_own)


def _refined_slopes(
    xp: ModuleType, blocks: list[slice], prior: Prior, y: Array, own: Array, counts: Array
) -> Array:
    """Generalised least squares, with the covariance that all proteins' residuals show."""
    evidence, weight = 0, 1 / (prior.slope_ratio * prior.noise)
    for block in blocks:
        residual = y[block] - prior.slope * own[block]
        weighted = xp.linalg.inv(_floored(xp, _gram(residual / counts[block]), 0.1)) @ own[block]
        evidence = evidence + (weighted * residual).sum(axis=0)
        weight = weight + (weighted * own[block]).sum(axis=0)
    return prior.slope + evidence / weight


def neighbourhoods(
    xp: ModuleType, proteome: Proteome, proteins: Array, partners: Array
) -> list[Neighbours]:
    """Four kinds of neighbours for each of `proteins`.

    They are: alike as proteins and as transcripts; alike as proteins, more than as transcripts;
    those whose transcripts it follows; and those of its `partners` (-1 pads) that it is alike to.
    """
    numbers = to_host(proteins)

    def alike(own: Array, others: Array) -> Array:
        return product(xp, own[proteins], others.T, numbers)

    plain = alike(proteome.protein, proteome.protein)
    white = alike(proteome.white_protein, proteome.white_protein)
    coexpressed = alike(proteome.white_transcript, proteome.white_transcript)
    follows = alike(proteome.white_protein, proteome.white_transcript)
    kinds = (plain + white + coexpressed / 2, white + (follows - coexpressed) / 2, follows)
    found = [_standouts(xp, similarity, proteins) for similarity in kinds]
    places = xp.maximum(partners, 0)
    weights = (xp.maximum(xp.take_along_axis(plain, places, axis=1), 0) * (partners >= 0)) ** 2
    top, weights = _strongest(xp, weights)
    return [*found, Neighbours(xp.take_along_axis(places, top, axis=1), [_shares(weights, 0.25)])]


def _standouts(xp: ModuleType, similarity: Array, proteins: Array) -> Neighbours:
    """A neighbour that is as similar as the likeliest of unrelated ones counts as much as none."""
    similarity[xp.arange(len(proteins)), proteins] = 0.0
    deviation = xp.sqrt((similarity**2).mean(axis=1, keepdims=True)) + 1e-12
    by_chance = math.sqrt(2 * math.log(similarity.shape[1] + 1))
    top, similarity = _strongest(xp, similarity)
    excess = xp.minimum(similarity / deviation - by_chance, 50)
    return Neighbours(top, [_shares(xp.exp(s * excess) * (similarity > 0), 1.0) for s in SHARPNESS])


def _strongest(xp: ModuleType, values: Array) -> tuple[Array, Array]:
    rest = max(0, values.shape[1] - NEIGHBOURS)
    top = xp.sort(xp.argpartition(values, rest, axis=1)[:, rest:], axis=1)
    return top, xp.take_along_axis(values, top, axis=1)


def _shares(weights: Array, of_none: float) -> Array:
    return weights / (weights.sum(axis=1, keepdims=True) + of_none)


def _coupling(xp: ModuleType, kernel: Array, prior: Prior, y: Array, own: Array) -> Array:
    """Some of the transcriptome's components reach the proteome more fully than others."""
    eigenvalues, vectors = xp.linalg.eigh(kernel)
    eigenvalues = xp.maximum(eigenvalues, 0)
    y, own = vectors.T @ y, vectors.T @ own
    extra = (own * (y - prior.slope * own)).sum(axis=1) / ((own * own).sum(axis=1) + 100)
    unfitted = 1 / (1 + prior.kernel_ratio * eigenvalues)  # the ridge has the rest already
    return (vectors * (extra * unfitted * eigenvalues / (eigenvalues + 0.05) ** 2)) @ vectors.T


def _floored(xp: ModuleType, covariance: Array, floor: float) -> Array:
    return covariance + floor * xp.eye(len(covariance))


def _gram(rows: Array) -> Array:
    return rows @ rows.T


def _whitened_rows(
    xp: ModuleType, blocks: list[slice], covariances: list[Array], values: Array
) -> Array:
    rows = xp.empty(values.shape[::-1])
    for block, covariance in zip(blocks, covariances, strict=True):
        root = xp.linalg.cholesky(_floored(xp, covariance, WHITENING_FLOOR))
        rows[:, block] = values[block].T @ xp.linalg.inv(root).T
    return _to_unit_rows(xp, rows)


def _to_unit_rows(xp: ModuleType, rows: Array) -> Array:
    rows /= xp.sqrt(xp.einsum("ps,ps->p", rows, rows))[:, None] + 1e-12
    return rows
