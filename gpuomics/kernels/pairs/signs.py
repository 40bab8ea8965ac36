"""Per class, the sum over its samples of sign(feature - other feature), for every pair."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, local_array

LARGEST = 2**15 - 1
"""The most features, and the most samples of a class: ranks and sums have 16 bits."""


class Ranked(NamedTuple):
    """Problems x samples x features, or one problem for all. Features are padded to the width."""

    order: Array  # int16: a rank among the problem's features; -1 if missing
    centred: Array  # twice the mean rank's distance from the middle; 0 if missing
    starts: Array  # in a triangle of pairs, (row, column) is at `starts[row] + column`


def rank_within(backend: Backend, ranks: Array, features: Array) -> Ranked:
    """Rank each problem's features within each sample, by counting instead of sorting.

    `ranks` is samples x all features: dense ranks from 1, and 0 for missing. Its last column is
    all missing, and pads the rows of `features`.
    """
    xp, width = backend.xp, backend.width
    (samples, levels), problems = ranks.shape, len(features)
    size = -(-features.shape[1] // width) * width
    columns = xp.full((problems, size), levels - 1, np.int64)
    columns[:, : features.shape[1]] = features
    firsts = (xp.arange(problems * samples) * levels).reshape(problems, samples, 1)
    cells = xp.ascontiguousarray(ranks.take(columns, axis=1).transpose(1, 0, 2)) + firsts
    counts = xp.bincount(cells.ravel(), minlength=problems * samples * levels).reshape(-1, levels)
    counts[:, 0] = 0
    up_to = xp.cumsum(counts, axis=1)
    centred = 2 * up_to - counts - up_to[:, -1:]
    centred[:, 0] = 0
    order = backend.aligned_zeros(cells.size, np.int16).reshape(cells.shape)
    order[:] = up_to.ravel().take(cells) - 1
    ends = np.cumsum(size - np.arange(size) // width * width)
    return Ranked(order, centred.ravel().take(cells).astype(np.float64), xp.asarray(ends - size))


def class_sums(backend: Backend, ranked: Ranked, members: Array, totals: Array = None) -> Array:
    """Problems x classes x pairs, over `members` (problems x classes x samples).

    Given `totals`, the sums of a whole cohort, `members` are instead taken out of them.
    """
    xp, size = backend.xp, ranked.order.shape[2]
    pairs = size * (size + backend.width) // 2
    sums = xp.empty((*members.shape[:2], pairs), np.int16)
    listed = xp.ascontiguousarray(xp.argsort(~members, axis=2, kind="stable"))
    counts = members.sum(axis=2).astype(np.int64)
    totals = xp.empty((0, 0, 0), np.int16) if totals is None else totals
    # One lane is a GPU's thread, which takes one pair. Wider items take a whole row.
    parts = size if backend.width == 1 else 1
    backend.launch(
        sum_signs, counts.size * size * parts, parts, ranked, listed, counts, totals, sums
    )
    return sums


def sum_signs(
    item: int, parts: int, ranked: Ranked, listed: Any, counts: Any, totals: Any, sums: Any
) -> None:
    """One class's sums for one feature, against every `parts`-th block of the others."""
    size, classes = ranked.order.shape[2], counts.shape[1]
    part, rest = item % parts, item // parts
    row, rest = rest % size, rest // size
    problem, side = rest // classes, rest % classes
    order, members = ranked.order[min(problem, len(ranked.order) - 1)], listed[problem, side]
    total = local_array(WIDTH, np.int16)
    for start in range((row // WIDTH + part) * WIDTH, size, parts * WIDTH):
        for lane in range(WIDTH):
            total[lane] = 0
        for member in range(counts[problem, side]):
            sample = order[np.uint64(members[member])]
            own = sample[np.uint64(row)]
            if own >= 0:
                for lane in range(WIDTH):
                    # A missing value is the largest unsigned number and the smallest signed one.
                    other = sample[np.uint64(start + lane)]
                    above = np.int16(np.uint16(own) > np.uint16(other))
                    total[lane] = np.int16(total[lane] + above - np.int16(own < other))
        at = ranked.starts[row] + start
        if len(totals) > 0:
            for lane in range(WIDTH):
                total[lane] = np.int16(totals[0, side, np.uint64(at + lane)] - total[lane])
        for lane in range(WIDTH):
            sums[problem, side, np.uint64(at + lane)] = total[lane]
