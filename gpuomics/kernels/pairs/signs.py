"""Per class, the sum over its samples of sign(feature - other feature), for every pair."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, local_array

LARGEST = 2**15 - 1
"""The most features, and the most samples of a class: ranks and sums have 16 bits."""
SMALL = 2**7 - 1
"""With at most this many samples of a class, sums take 8 bits and scores 16."""
ROWS = 4  # of the triangle, which an item sums together: one load then serves them all


class Signs(NamedTuple):
    """A triangle of pairs per class. Features are padded to whole items."""

    sums: Array  # problems x classes x pairs: of sign(row - column)
    starts: Array  # the pair (row, column) is at `starts[row] + column`


class Ranks(NamedTuple):
    """A cohort's features, ranked within each sample."""

    table: Array  # samples x features; -1 where missing, as in all of a last column that pads
    strict: Array  # per sample: no feature is tied or missing
    small: bool  # no class has more than `SMALL` samples


class Members(NamedTuple):
    """Problems x classes."""

    listed: Array  # the samples, with the strict ones first
    strict: Array  # how many are
    counts: Array


def class_sums(
    backend: Backend, ranks: Ranks, features: Array, members: Array, whole: Array = None
) -> Signs:
    """Sum over `members` (problems x classes x samples), for each problem's `features`.

    One row of `features` may serve all problems. Given the sums of a `whole` cohort, `members` are
    instead taken out of those.
    """
    xp, width, (samples, known) = backend.xp, backend.width, ranks.table.shape
    size = -(-features.shape[1] // max(width, ROWS)) * max(width, ROWS)
    columns = xp.full((len(features), size), known - 1, np.int64)
    columns[:, : features.shape[1]] = features
    own = backend.aligned_zeros(2 * samples * columns.size, np.int16).reshape(2, samples, -1, size)
    own[0] = ranks.table.take(columns, axis=1)
    own[1] = own[0] & LARGEST
    ends = xp.cumsum(size - xp.arange(size) // max(width, ROWS) * max(width, ROWS))
    pairs, dtype = size * (size + max(width, ROWS)) // 2, np.int8 if ranks.small else np.int16
    signs = Signs(xp.empty((*members.shape[:2], pairs), dtype), ends - size)
    strict = members & ranks.strict
    listed = xp.argsort((~members).astype(np.int8) + ~strict, axis=2, kind="stable")
    counts = (part.sum(axis=2).astype(np.int64) for part in (strict, members))
    whole = xp.empty((0, 0, 0), dtype) if whole is None else whole
    # One lane is a GPU's thread, which takes one column. Wider items take whole rows.
    parts = size if width == 1 else 1
    count = len(members) * members.shape[1] * size // ROWS * parts
    arguments = own[0], own[1], Members(listed.astype(np.uint32, order="C"), *counts), whole, signs
    backend.launch(sum_signs, count, parts, *arguments)
    return signs


def sum_signs(
    item: int, parts: int, low: Any, high: Any, members: Members, whole: Any, signs: Signs
) -> None:
    """One class's sums for `ROWS` features, against every `parts`-th block of the others.

    A missing value has the least rank in `low` and the greatest in `high`, so it is on no side.
    """
    size, classes = low.shape[2], members.counts.shape[1]
    part, rest = item % parts, item // parts
    first, rest = rest % (size // ROWS) * ROWS, rest // (size // ROWS)
    problem, side = rest // classes, rest % classes
    table, listed = np.uint64(min(problem, low.shape[1] - 1)), members.listed[problem, side]
    strict, count = np.int16(members.strict[problem, side]), np.int16(members.counts[problem, side])
    sums, total = signs.sums[problem, side], local_array((ROWS, WIDTH), np.int16)
    for start in range((first // WIDTH + part) * WIDTH, size, parts * WIDTH):
        for row in range(ROWS):
            for lane in range(WIDTH):
                total[row, lane] = 0
        for member in range(strict):  # what is not above is below: one comparison will do
            ranks = low[listed[member], table]
            for lane in range(WIDTH):
                for row in range(ROWS):
                    above = ranks[np.uint64(first + row)] > ranks[np.uint64(start + lane)]
                    total[row, lane] = np.int16(total[row, lane] + np.int16(above))
        ranks = low[listed[0], table]
        for lane in range(WIDTH):
            for row in range(ROWS):
                own, other = ranks[np.uint64(first + row)], ranks[np.uint64(start + lane)]
                is_pair = (own != other) & (np.int16(own | other) >= 0)
                summed = np.int16(total[row, lane] - np.int16(strict - total[row, lane]))
                total[row, lane] = summed if is_pair else np.int16(0)
        for member in range(strict, count):
            lower, higher = low[listed[member], table], high[listed[member], table]
            for lane in range(WIDTH):
                for row in range(ROWS):
                    i, j = np.uint64(first + row), np.uint64(start + lane)
                    sign = np.int16(lower[i] > higher[j]) - np.int16(higher[i] < lower[j])
                    total[row, lane] = np.int16(total[row, lane] + sign)
        for row in range(ROWS):
            at = signs.starts[first + row] + start
            for lane in range(WIDTH):  # no sum exceeds it, but LLVM would narrow every comparison
                total[row, lane] = min(total[row, lane], count)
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
