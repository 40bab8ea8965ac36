"""The mRMR ranking of many problems at once. Redundancy is summed as features are chosen."""

from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.information.planes import Planes, add_information
from gpuomics.kernels.information.samples import BLOCK

QUOTIENT_OFFSET = 1e-4  # Peng's
_LAST = -1e9  # a constant has no redundancy, and would otherwise outscore useful features


class Ranking(NamedTuple):
    """A row per problem; information is in bits."""

    selected: Array  # features in rank order
    redundancy: Array  # of each of them: its mean information with those before it
    relevance: Array  # of every feature


def score(relevance: Array, redundancy: Array, scheme: str) -> Array:
    """The difference ("mid") or the quotient ("miq")."""
    if scheme == "mid":
        return relevance - redundancy
    return relevance / (redundancy + QUOTIENT_OFFSET)


def rank(
    backend: Backend,
    planes: Planes,
    varies: Array,
    classes: Array,
    counts: Array,
    precedence: Array,
    top: int,
    scheme: str,
) -> Ranking:
    """Of equal scores the more relevant feature wins, and then the earlier in `precedence`."""
    xp = backend.xp
    problems, unit = xp.arange(len(varies)), planes.unit / counts[:, None]
    summed = xp.zeros(varies.shape, np.float64)
    add_information(backend, planes, classes, summed)
    relevance = summed * unit

    # Candidates stand in the order that breaks ties, so the first maximum is the choice.
    merit = xp.where(varies, relevance, _LAST)
    order = precedence[xp.argsort(-merit.take(precedence, axis=1), axis=1, kind="stable")]
    cells = order + problems[:, None] * varies.shape[1]
    merit = merit.take(cells)
    selected = xp.empty((len(varies), top), np.int64)
    redundancy = xp.zeros((len(varies), top), np.float64)
    best = xp.zeros(len(varies), np.int64)
    selected[:, 0] = order[:, 0]
    summed.fill(0)
    for step in range(1, top):
        merit[problems, best] = -np.inf
        last = selected[:, step - 1]
        chosen = planes.bits[problems, last // BLOCK, :, :, last % BLOCK]
        add_information(backend, planes, xp.ascontiguousarray(chosen), summed)
        mean = summed.take(cells)
        mean *= unit / step
        best = score(merit, mean, scheme).argmax(axis=1)
        selected[:, step], redundancy[:, step] = order[problems, best], mean[problems, best]
    return Ranking(selected, redundancy, relevance[:, : len(precedence)])
