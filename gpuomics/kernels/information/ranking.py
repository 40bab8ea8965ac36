"""The mRMR ranking of many problems at once.

Information is never negative, so part of a candidate's redundancy already bounds its score. Its sum
is brought up to date only while that bound could win, which leaves most features untouched.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.information.planes import Planes, Variables, information
from gpuomics.kernels.information.samples import BLOCK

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
    planes: Planes  # a candidate's bits are copied when they are first needed
    merit: Array  # the relevance; -inf once chosen
    summed: Array  # its information with the first `done` choices, or all before its own
    done: Array  # kept at the first place of each item's lanes
    scores: Array  # exact, or else a bound that an earlier candidate's score reaches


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
    xp, (problems, padded), unit = backend.xp, varies.shape, planes.unit / counts
    summed, outcome = xp.empty(varies.shape), Variables.of(backend, classes[:, None, :, :, None])
    backend.launch(sum_relevance, summed.size // backend.width, planes, outcome, summed)
    relevance = summed * unit[:, None]

    merit = xp.where(varies, relevance, _LAST)
    merit[:, len(precedence) :] = -np.inf
    order = xp.concatenate([precedence, xp.arange(len(precedence), padded)])
    order = order[xp.argsort(-merit.take(order, axis=1), axis=1, kind="stable")]
    order = xp.ascontiguousarray(order)
    merit, margins = (
        xp.ascontiguousarray(xp.take_along_axis(a, order, axis=1)) for a in (merit, planes.margins)
    )
    bits, sizes = planes.features
    bits = backend.aligned_zeros(bits.size, np.uint64).reshape(bits.shape)
    left = Candidates(
        order=order,
        planes=planes._replace(features=Variables(bits, sizes), margins=margins),
        merit=merit,
        summed=xp.zeros(order.shape),
        done=xp.zeros(order.shape, np.int64),
        scores=xp.full(order.shape, -np.inf),
    )
    # One lane is a GPU's thread, which takes one candidate. A wider item walks through them all.
    parts, best = padded if backend.width == 1 else 1, xp.zeros((top, problems), np.int64)
    for step in range(1, top):
        arguments = parts, left, planes.features, best, step, unit, quotient
        backend.launch(score_candidates, problems * parts, *arguments)
        left.scores.argmax(axis=1, out=best[step])
    selected, summed = (xp.take_along_axis(a, best.T, axis=1) for a in (order, left.summed))
    redundancy = summed * (unit[:, None] / xp.maximum(xp.arange(top), 1))
    return Ranking(selected, redundancy, relevance[:, : len(precedence)])


def sum_relevance(item: int, planes: Planes, outcome: Variables, summed: Any) -> None:
    """The information of `WIDTH` features with the class."""
    tiles, total = summed.shape[1] // WIDTH, local_array(WIDTH, np.int64)
    problem, first = item // tiles, item % tiles * WIDTH
    information(total, planes, problem, first, outcome, 0)
    for lane in range(WIDTH):
        summed[problem, np.uint64(first + lane)] = total[lane]


def score_candidates(
    item: int,
    parts: int,
    left: Candidates,
    features: Variables,
    best: Any,
    step: int,
    unit: Any,
    quotient: bool,
) -> None:
    """Score every `parts`-th set of `WIDTH` candidates, once the places `best[:step]` are taken."""
    problem, total = item // parts, local_array(WIDTH, np.int64)
    merit, summed, scores = left.merit[problem], left.summed[problem], left.scores[problem]
    order, done, share = left.order[problem], left.done[problem], unit[problem] / step
    bar, last = -math.inf, best[step - 1, problem]
    for first in range(item % parts * WIDTH, len(order), parts * WIDTH):
        if done[first] == 0:
            if score(merit[first], 0.0, quotient) <= bar:
                break  # the rest are less relevant still
            _copy_bits(left, features, problem, first)
        if first <= last < first + WIDTH:
            merit[last] = -math.inf
        while True:
            hopeful = False
            for lane in range(WIDTH):
                at = np.uint64(first + lane)
                scores[at] = score(merit[at], summed[at] * share, quotient)
                hopeful |= scores[at] > bar
            if not hopeful or done[first] == step:
                break
            chosen = order[best[done[first], problem]]
            information(total, left.planes, problem, first, features, chosen)
            for lane in range(WIDTH):
                at = np.uint64(first + lane)
                summed[at] += total[lane] if merit[at] > -math.inf else 0
            done[first] += 1
        for lane in range(WIDTH if hopeful else 0):
            bar = max(bar, scores[np.uint64(first + lane)])


@helper
def _copy_bits(left: Candidates, features: Variables, problem: Any, first: Any) -> None:
    for place in range(first, first + WIDTH):
        feature = left.order[problem, place]
        source = features.bits[problem, feature // BLOCK, :, :, feature % BLOCK]
        copy = left.planes.features.bits[problem, place // BLOCK, :, :, place % BLOCK]
        for plane in range(len(source)):
            for word in range(source.shape[1]):
                copy[plane, word] = source[plane, word]
