"""The mRMR ranking of many problems at once. Redundancy is summed as features are chosen."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper
from gpuomics.kernels.information.planes import Planes, Variables, add_information

QUOTIENT_OFFSET = 1e-4  # Peng's
_LAST = -1e9  # a constant has no redundancy, and would otherwise outscore useful features


class Ranking(NamedTuple):
    """A row per problem; information is in bits."""

    selected: Array  # features in rank order
    redundancy: Array  # of each of them: its mean information with those before it
    relevance: Array  # of every feature


class Candidates(NamedTuple):
    """Problems x features, in the order that breaks ties: the first maximum is the choice."""

    order: Array
    merit: Array  # the relevance; -inf once chosen
    redundancy: Array  # which then stays as it was
    scores: Array


@helper
def score(relevance: Any, redundancy: Any, quotient: Any) -> Any:
    """Peng's MIQ or, without `quotient`, MID."""
    return relevance / (redundancy + QUOTIENT_OFFSET) if quotient else relevance - redundancy


def rank(
    backend: Backend,
    planes: Planes,
    varies: Array,
    classes: Array,
    counts: Array,
    precedence: Array,
    top: int,
    quotient: bool,
) -> Ranking:
    """Of equal scores the more relevant feature wins, and then the earlier in `precedence`."""
    xp, problems, unit = backend.xp, len(varies), planes.unit / counts
    summed, best = xp.zeros(varies.shape, np.float64), xp.zeros((top, problems), np.int64)
    outcome = Variables.of(backend, classes[:, None, :, :, None])
    add_information(backend, planes, outcome, xp.zeros((problems, 1), np.int64), best[0], summed)
    relevance = summed * unit[:, None]

    merit = xp.where(varies, relevance, _LAST)
    order = precedence[xp.argsort(-merit.take(precedence, axis=1), axis=1, kind="stable")]
    order, merit = map(xp.ascontiguousarray, (order, xp.take_along_axis(merit, order, axis=1)))
    left = Candidates(order, merit, xp.zeros(order.shape), xp.zeros(order.shape))
    count = problems * -(-len(precedence) // backend.width)
    summed.fill(0)
    for step in range(1, top):
        add_information(backend, planes, planes.features, left.order, best[step - 1], summed)
        backend.launch(score_candidates, count, left, best[step - 1], summed, unit, step, quotient)
        left.scores.argmax(axis=1, out=best[step])
    selected, redundancy = (xp.take_along_axis(a, best.T, axis=1) for a in (order, left.redundancy))
    return Ranking(selected, redundancy, relevance[:, : len(precedence)])


def score_candidates(
    item: int, left: Candidates, last: Any, summed: Any, unit: Any, step: int, quotient: bool
) -> None:
    """Score `WIDTH` candidates, once `step` are chosen; `last` is the place of the latest."""
    tiles = (left.order.shape[1] + WIDTH - 1) // WIDTH
    problem, first = item // tiles, item % tiles * WIDTH
    merit, redundancy, share = left.merit[problem], left.redundancy[problem], unit[problem] / step
    if first <= last[problem] < first + WIDTH:
        merit[last[problem]] = left.scores[problem, last[problem]] = -math.inf
    for place in range(np.uint64(first), np.uint64(min(first + WIDTH, len(merit)))):
        if merit[place] > -math.inf:
            redundancy[place] = summed[problem, np.uint64(left.order[problem, place])] * share
            left.scores[problem, place] = score(merit[place], redundancy[place], quotient)
