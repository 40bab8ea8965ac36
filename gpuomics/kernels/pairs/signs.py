"""Per class, the sum over its samples of sign(feature - other feature), for every pair."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, local_array

LARGEST = 2**15 - 1
"""The most features, and the most samples of a class: ranks and sums have 16 bits."""
ROWS = 4  # of the triangle, which an item sums together: one load then serves them all


class Signs(NamedTuple):
    """A triangle of pairs per class. Features are padded to whole items."""

    sums: Array  # problems x classes x pairs: of sign(row - column)
    starts: Array  # the pair (row, column) is at `starts[row] + column`


def class_sums(
    backend: Backend, ranks: Array, features: Array, members: Array, whole: Array = None
) -> Signs:
    """Sum over `members` (problems x classes x samples), for each problem's `features`.

    `ranks` is samples x all features, and -1 where missing. Its last column is all missing, and
    pads `features`, of which one row may serve all problems. Given the sums of a `whole` cohort,
    `members` are instead taken out of those.
    """
    xp, width = backend.xp, backend.width
    size = -(-features.shape[1] // max(width, ROWS)) * max(width, ROWS)
    columns = xp.full((len(features), size), ranks.shape[1] - 1, np.int64)
    columns[:, : features.shape[1]] = features
    own = backend.aligned_zeros(len(ranks) * columns.size, np.int16).reshape(-1, *columns.shape)
    own[:] = ranks.take(columns, axis=1)
    ends = xp.cumsum(size - xp.arange(size) // max(width, ROWS) * max(width, ROWS))
    pairs = size * (size + max(width, ROWS)) // 2
    signs = Signs(xp.empty((*members.shape[:2], pairs), np.int16), ends - size)
    listed = xp.argsort(~members, axis=2, kind="stable").astype(np.uint32, order="C")
    counts = members.sum(axis=2).astype(np.int64)
    whole = xp.empty((0, 0, 0), np.int16) if whole is None else whole
    # One lane is a GPU's thread, which takes one column. Wider items take whole rows.
    parts = size if width == 1 else 1
    count = counts.size * size // ROWS * parts
    backend.launch(sum_signs, count, parts, own, listed, counts, whole, signs)
    return signs


def sum_signs(
    item: int, parts: int, ranks: Any, listed: Any, counts: Any, whole: Any, signs: Signs
) -> None:
    """One class's sums for `ROWS` features, against every `parts`-th block of the others."""
    size, classes = ranks.shape[2], counts.shape[1]
    part, rest = item % parts, item // parts
    first, rest = rest % (size // ROWS) * ROWS, rest // (size // ROWS)
    problem, side = rest // classes, rest % classes
    table, members = np.uint64(min(problem, ranks.shape[1] - 1)), listed[problem, side]
    sums, total = signs.sums[problem, side], local_array((ROWS, WIDTH), np.int16)
    for start in range((first // WIDTH + part) * WIDTH, size, parts * WIDTH):
        for row in range(ROWS):
            for lane in range(WIDTH):
                total[row, lane] = 0
        for member in range(counts[problem, side]):
            sample = ranks[members[member], table]
            for lane in range(WIDTH):
                other = sample[np.uint64(start + lane)]
                for row in range(ROWS):
                    # Missing is the largest unsigned number and the smallest signed one, so on
                    # either side the two comparisons cancel.
                    own = sample[np.uint64(first + row)]
                    above = np.int16(np.uint16(own) > np.uint16(other))
                    total[row, lane] = np.int16(total[row, lane] + above - np.int16(own < other))
        for row in range(ROWS):
            at = signs.starts[first + row] + start
            if len(whole) > 0:
                for lane in range(WIDTH):
                    total[row, lane] = whole[0, side, np.uint64(at + lane)] - total[row, lane]
            for lane in range(WIDTH):
                sums[np.uint64(at + lane)] = total[row, lane]


def rank_sums(backend: Backend, signs: Signs) -> Array:
    """Problems x classes x features: the sum of twice a rank's distance from the middle one.

    That is a feature's signs summed over all its pairs, so no problem ranks its features anew.
    """
    totals = backend.xp.empty((*signs.sums.shape[:2], len(signs.starts)), np.float64)
    backend.launch(sum_pairs, totals.size // backend.width, signs, totals)
    return totals


def sum_pairs(item: int, signs: Signs, totals: Any) -> None:
    """`WIDTH` features' rows of the triangle, less their columns above those rows."""
    size, classes = totals.shape[2], totals.shape[1]
    first, rest = item % (size // WIDTH) * WIDTH, item // (size // WIDTH)
    sums, above = signs.sums[rest // classes, rest % classes], local_array(WIDTH, np.int32)
    corner = first // ROWS * ROWS
    for lane in range(WIDTH):
        above[lane] = 0
    for row in range(corner):
        at = signs.starts[row] + first
        for lane in range(WIDTH):
            above[lane] += sums[np.uint64(at + lane)]
    for lane in range(WIDTH):
        start, total = signs.starts[first + lane], np.int32(0)
        for at in range(np.uint64(start + corner), np.uint64(start + size)):
            total = np.int32(total + sums[at])
        totals[rest // classes, rest % classes, first + lane] = total - above[lane]
