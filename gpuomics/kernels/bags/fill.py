"""Work items that draw a bag, and copy it out of the matrix as a standardised problem."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array
from gpuomics.backend.items import helper
from gpuomics.kernels.draws import below, draw
from gpuomics.kernels.svm.newton import COST, WEIGHTS, Space

# Columns of a bag's plan: where its list starts among the members, the sizes of its positive and
# negative class, and the draws from each.
START, POSITIVES, NEGATIVES, DRAWS = range(4)
ORIGIN, MEAN, FACTOR = range(3)  # rows of a bag's scale


class Source(NamedTuple):
    """The matrix in either layout, and the lists of rows to draw from."""

    flat: Array
    strides: Array  # in elements
    members: Array  # for each list, its positive rows and then its negative ones
    columns: Array  # in an order that their own does not affect


class Drawn(NamedTuple):
    """A row per bag. Each distinct sample is there once; the places left over have a count of 0."""

    rows: Array
    counts: Array  # how often it was drawn, times its label
    features: Array


def draw_bag(bag: int, source: Source, plans: Any, keys: Any, marks: Any, drawn: Drawn) -> None:
    """Draw samples from each class with replacement, and features without."""
    plan, mark, taken = plans[bag], marks[bag], 0
    for side in range(2):
        first, size = plan[START] + side * plan[POSITIVES], plan[POSITIVES + side]
        key = draw(keys[bag], side)
        for turn in range(plan[DRAWS]):
            mark[below(draw(key, turn), size)] += 1 - 2 * side
        taken = _collect(
            mark, source.members[first:], size, drawn.rows[bag], drawn.counts[bag], taken
        )

    size, wanted, key = len(source.columns), drawn.features.shape[1], draw(keys[bag], 2)
    for last in range(size - wanted, size):  # Floyd's algorithm
        pick = below(draw(key, last), last + 1)
        mark[last if mark[pick] else pick] = 1
    _collect(mark, source.columns, size, drawn.features[bag], mark, 0)
    for place in range(wanted):
        mark[place] = 0


@helper
def _collect(mark: Any, names: Any, size: Any, chosen: Any, counts: Any, taken: Any) -> Any:
    """Move the marked `names` and their marks to `chosen` and `counts`, from `taken` on."""
    for place in range(size):
        count = mark[place]
        if count != 0:
            mark[place] = 0
            chosen[taken], counts[taken] = names[place], count
            taken += 1
    return taken


def load_bag(bag: int, source: Source, drawn: Drawn, c: float, space: Space, scales: Any) -> None:
    """Fill `space` for a cold start. A feature's z-score is (x - origin - mean) * factor."""
    x, rows, counts = space.x[bag], drawn.rows[bag], drawn.counts[bag]
    origin, mean, factor = scales[bag, ORIGIN], scales[bag, MEAN], scales[bag, FACTOR]
    features, size, total = drawn.features[bag], 0, 0
    row_stride, column_stride = source.strides[0], source.strides[1]
    for place in range(len(counts)):
        space.per_sample[bag, COST, place] = c * abs(counts[place])
        size, total = size + (1 if counts[place] else 0), total + abs(counts[place])
    for place in range(size):
        first = rows[place] * row_stride
        for column in range(len(features)):
            x[place, column] = source.flat[np.uint64(first + features[column] * column_stride)]

    # Whole padded rows vectorise best. The origin makes a constant's deviation exactly zero.
    for column in range(len(mean)):
        origin[column], mean[column], factor[column] = x[0, column], 0.0, 0.0
        space.per_feature[bag, WEIGHTS, column] = 0.0
    for place in range(size):
        share = abs(counts[place]) / total
        for column in range(len(mean)):
            mean[column] += share * (x[place, column] - origin[column])
    for place in range(size):
        share = abs(counts[place]) / total
        for column in range(len(mean)):
            centred = x[place, column] - origin[column] - mean[column]
            x[place, column] = centred
            factor[column] += share * centred * centred
    for column in range(len(mean)):
        varies = factor[column] > 0 and column < len(features)
        factor[column] = 1.0 / math.sqrt(factor[column]) if varies else 0.0
    for place in range(size):
        label = 1.0 if counts[place] > 0 else -1.0
        for column in range(len(mean)):
            x[place, column] *= label * factor[column]
        x[place, len(features)] = label
