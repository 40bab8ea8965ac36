"""The best disjoint pairs of features for every two classes, in a batch of problems.

A pair's signs are summed once per class, which serves all the comparisons. Each feature gets a
cheap bound on its scores, and looks for its best free partner only when that bound could win. All
arithmetic is exact, so neither the batch nor the device changes a choice.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.pairs.signs import Signs, rank_sums


class Scores(NamedTuple):
    """What the search reads and keeps. Features are padded to a multiple of the width."""

    sums: Array  # problems x classes x the upper triangle: of sign(row - column)
    starts: Array  # the pair (row, column) is at `starts[row] + column`
    sizes: Array  # problems x classes, in the narrowest integers that hold a score
    sides: Array  # comparisons x 2 classes
    shifts: Array  # problems x comparisons x features: the tie-breaker; NaN once taken
    free: Array  # likewise, in the type of `sizes`: all bits are set, and none once taken
    keys: Array  # likewise: each feature's best score, unscaled and signed
    partners: Array  # likewise; -1 while the key is only a bound
    lowest: Array  # problems x comparisons: of the shifts
    highest: Array


class Pairs(NamedTuple):
    """Problems x comparisons x pairs, best first. `high` > `low` votes for the later class."""

    high: Array  # -1 where no pair was left that tells the classes apart
    low: Array
    score: Array


def bytes_per_problem(samples: int, features: int, classes: int) -> int:
    """The working memory of `class_sums` and `top_pairs`."""
    features += 64
    return classes * features * (features + 22 * classes) + samples * (8 * features + 16 * classes)


def top_pairs(backend: Backend, signs: Signs, members: Array, sides: Array, k: int) -> Pairs:
    """The `k` best pairs of each comparison, as places among the problem's features.

    `signs` are the `class_sums` of `members`, and `sides` the two classes of each comparison.
    Equal scores go to the pair whose difference of mean ranks changes most.
    """
    xp, (problems, _, samples) = backend.xp, members.shape
    sizes = members.sum(axis=2).astype(np.int16 if signs.sums.dtype == np.int8 else np.int32)
    totals, a, b = rank_sums(backend, signs), sides[:, 0], sides[:, 1]
    change = totals[:, b] * sizes[:, a, None] - totals[:, a] * sizes[:, b, None]
    # A power of two keeps the arithmetic exact, and this one keeps shifts under a quarter.
    shifts = xp.ascontiguousarray(
        change * 2.0 ** -(2 * len(signs.starts) * samples**2).bit_length()
    )
    keys, partners = xp.empty(shifts.shape, np.float64), xp.full(shifts.shape, -1, np.int32)
    free, extremes = (
        xp.full(shifts.shape, -1, sizes.dtype),
        (shifts.min(axis=2), shifts.max(axis=2)),
    )
    scores = Scores(*signs, sizes, sides, shifts, free, keys, partners, *extremes)
    shape = (problems, len(sides), k)
    pairs = Pairs(xp.full(shape, -1, np.int64), xp.full(shape, -1, np.int64), xp.zeros(shape))
    backend.launch(bound_scores, problems * len(signs.starts), scores)
    backend.launch(take_pairs, problems * len(sides), scores, pairs)
    return pairs


def bound_scores(item: int, scores: Scores) -> None:
    """One feature's first bound in each comparison."""
    size = len(scores.starts)
    problem, row = item // size, item % size
    for comparison in range(len(scores.sides)):
        _bound(scores, problem, comparison, row)


def take_pairs(item: int, scores: Scores, pairs: Pairs) -> None:
    """Take one comparison's pairs greedily. Of equal ones, the first feature's goes first."""
    problem, comparison = item // len(scores.sides), item % len(scores.sides)
    keys, partners = scores.keys[problem, comparison], scores.partners[problem, comparison]
    shifts, sizes = scores.shifts[problem, comparison], scores.sizes[problem]
    free = scores.free[problem, comparison]
    scale = 2.0 * sizes[scores.sides[comparison, 0]] * sizes[scores.sides[comparison, 1]]
    for place in range(pairs.high.shape[2]):
        top, winner = 0.5, -1
        for sweep in range(2):  # the first sets a bar, which spares most features a new search
            for start in range(0, len(keys), WIDTH):
                hopeful = False
                for lane in range(WIDTH):
                    hopeful |= abs(keys[np.uint64(start + lane)]) >= top
                for row in range(start, start + WIDTH if hopeful else start):
                    if abs(keys[row]) < top:
                        continue
                    if partners[row] < 0 or free[partners[row]] == 0:
                        if sweep == 0:
                            continue
                        _bound(scores, problem, comparison, row)
                        if keys[row] >= top:
                            _find_partner(scores, problem, comparison, row)
                    if abs(keys[row]) > top or (abs(keys[row]) == top and row < winner):
                        top, winner = abs(keys[row]), row
        if winner < 0:
            break
        partner, rising = np.int64(partners[winner]), keys[winner] > 0
        pairs.high[problem, comparison, place] = winner if rising else partner
        pairs.low[problem, comparison, place] = partner if rising else winner
        pairs.score[problem, comparison, place] = math.floor(top + 0.5) / scale
        shifts[winner] = shifts[partner] = np.nan
        free[winner] = free[partner] = keys[winner] = keys[partner] = 0


@helper
def _bound(scores: Scores, problem: Any, comparison: Any, row: Any) -> None:
    """A key that none of a feature's free pairs exceeds. Integers fill more lanes than keys do."""
    a, b = scores.sides[comparison, 0], scores.sides[comparison, 1]
    size_a, size_b = scores.sizes[problem, a], scores.sizes[problem, b]
    sums_a, sums_b = scores.sums[problem, a], scores.sums[problem, b]
    free, offset = scores.free[problem, comparison], scores.starts[row]
    narrow = scores.sizes.dtype.type
    least = most = narrow(0)
    for column in range(row // WIDTH * WIDTH, len(free)):
        at = np.uint64(offset + column)
        score = narrow((sums_b[at] * size_a - sums_a[at] * size_b) & free[np.uint64(column)])
        least, most = min(least, score), max(most, score)
    own = scores.shifts[problem, comparison, row]
    rising = most + (own - scores.lowest[problem, comparison])
    falling = (scores.highest[problem, comparison] - own) - least
    scores.keys[problem, comparison, row] = max(rising, falling)
    scores.partners[problem, comparison, row] = -1


@helper
def _find_partner(scores: Scores, problem: Any, comparison: Any, row: Any) -> None:
    a, b = scores.sides[comparison, 0], scores.sides[comparison, 1]
    size_a, size_b = np.float64(scores.sizes[problem, a]), np.float64(scores.sizes[problem, b])
    sums_a, sums_b = scores.sums[problem, a], scores.sums[problem, b]
    shifts, offset = scores.shifts[problem, comparison], scores.starts[row]
    own = shifts[row]
    best, where = local_array(WIDTH, np.float64), local_array(WIDTH, np.int64)
    for lane in range(WIDTH):
        best[lane], where[lane] = 0.0, 0
    for start in range(row // WIDTH * WIDTH, len(shifts), WIDTH):
        for lane in range(WIDTH):
            at = np.uint64(offset + start + lane)
            key = abs(
                (sums_b[at] * size_a - sums_a[at] * size_b)
                + (own - shifts[np.uint64(start + lane)])
            )
            where[lane] = start if key > best[lane] else where[lane]
            best[lane] = key if key > best[lane] else best[lane]
    top = np.int64(0)  # integer reductions vectorise, and these doubles sort like their bits
    for lane in range(WIDTH):
        top = max(top, np.float64(best[lane]).view(np.int64))
    partner = len(shifts)
    for lane in range(WIDTH):
        tied = np.float64(best[lane]).view(np.int64) == top
        partner = min(partner, where[lane] + lane if tied else len(shifts))
    key = 0.0
    if top > 0:
        at = np.uint64(offset + partner)
        key = (sums_b[at] * size_a - sums_a[at] * size_b) + (own - shifts[partner])
    scores.keys[problem, comparison, row], scores.partners[problem, comparison, row] = key, partner
