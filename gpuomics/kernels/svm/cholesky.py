"""The Cholesky factor of the margin's Gram matrix, as samples join the margin and leave it.

With K the Gram matrix of the samples listed in `margin`, `factor` holds the upper triangle U for
which U'U = K + `shift`. Its diagonal is stored inverted, and its other cells mean nothing.
"""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array, member, routine, team_sync
from gpuomics.kernels.svm.vectors import add_scaled
from gpuomics.kernels.team.together import own_part, own_tiles, team_sum

RIDGE = 1e-11
"""Keeps the factor regular when more samples are on the margin than the features can hold.

It only shapes the steps, which then run into a bound. The problem solved is the exact one.
"""
LINE = 8  # float64s in a CPU's cache line


def new_factors(backend: Backend, problems: int, samples: int) -> Array:
    """Rows have room for a last tile. An odd number of lines spreads a column over the cache."""
    columns = LINE * (-(-(samples + backend.width) // LINE) | 1)
    zeros = backend.aligned_zeros(problems * samples * columns, np.float64)
    return zeros.reshape(problems, samples, columns)


@routine
def factorise(factor: Any, gram: Any, margin: Any, count: Any, shift: Any) -> None:
    """Compute the factor of the first `count` samples of `margin`, a row at a time."""
    total = local_array(WIDTH, np.float64)
    for place in range(count):
        row, sample = np.uint64(place), np.uint64(margin[place])
        for column in own_part(place, count):
            factor[row, column] = gram[sample, np.uint64(margin[column])] + shift
        for start in own_tiles(place & -min(WIDTH, LINE), count):
            for lane in range(np.uint64(WIDTH)):
                total[lane] = factor[row, start + lane]
            for earlier in range(row):
                above = factor[earlier, row]
                for lane in range(np.uint64(WIDTH)):
                    total[lane] -= above * factor[earlier, start + lane]
            for lane in range(np.uint64(WIDTH)):
                factor[row, start + lane] = total[lane]
        team_sync()
        inverse = _inverse_pivot(factor[row, row], gram[sample, sample] + shift)
        team_sync()
        for column in own_part(place, count):
            factor[row, column] = inverse if column == row else inverse * factor[row, column]
        team_sync()


@routine
def append(factor: Any, gram: Any, margin: Any, held: Any, shift: Any, work: Any) -> None:
    """Extend the factor of the first `held` samples of `margin` by the next one."""
    last = np.uint64(held)
    sample = np.uint64(margin[last])
    for place in own_part(0, held):
        work[place] = gram[sample, np.uint64(margin[place])] + shift
    team_sync()
    for row in range(last):
        add_scaled(work, -(work[row] * factor[row, row]), factor[row], np.int64(row) + 1, held)
    squares = 0.0
    for place in own_part(0, held):
        factor[place, last] = solved = work[place] * factor[place, place]
        squares += solved * solved
    diagonal, squares = gram[sample, sample] + shift, team_sum(squares)
    if member() == 0:
        factor[last, last] = _inverse_pivot(diagonal - squares, diagonal)
    team_sync()


@helper
def _inverse_pivot(remainder: Any, diagonal: Any) -> Any:
    return 1.0 / math.sqrt(max(remainder, 0.0) + RIDGE * diagonal + 1e-100)


@routine
def remove(factor: Any, held: Any, gone: Any, extra: Any) -> None:
    """Take the place `gone` out of the factor. Givens rotations fold its row into later ones."""
    one = np.uint64(1)
    for column in own_part(gone + 1, held):
        extra[column] = factor[np.uint64(gone), column]
    for above in own_part(0, gone):
        shortened = factor[above]
        for column in range(np.uint64(gone), np.uint64(held - 1)):
            shortened[column] = shortened[column + one]
    team_sync()
    for row in range(np.uint64(gone + 1), np.uint64(held)):
        old, new = factor[row], factor[row - one]
        diagonal, lost = 1.0 / old[row], extra[row]
        inverse = 1.0 / math.sqrt(diagonal * diagonal + lost * lost)
        cosine, sine = diagonal * inverse, lost * inverse
        if member() == 0:
            new[row - one] = inverse
        for column in own_part(np.int64(row) + 1, held):
            kept, folded = old[column], extra[column]
            new[column - one] = cosine * kept + sine * folded
            extra[column] = cosine * folded - sine * kept
        team_sync()


@routine
def solve_levelled(factor: Any, values: Any, size: Any, free: Any, ones: Any) -> Any:
    """Replace `values` by the z for which U'U z = `values` - level, and return that level.

    If `free`, the level makes z sum to zero, and otherwise it is zero. `ones` is scratch space.
    """
    for place in own_part(0, size):
        ones[place] = 1.0
    team_sync()
    # Both halves take two places a turn: starting a short loop costs as much as running it.
    along, norm = 0.0, 0.0
    for place in range(0, size, 2):  # forward, for both right-hand sides at once
        p, q, paired = np.uint64(place), np.uint64(min(place + 1, size - 1)), place + 1 < size
        link, scale = (factor[p, q], factor[q, q]) if paired else (0.0, 0.0)
        value_p, unit_p = values[p] * factor[p, p], ones[p] * factor[p, p]
        value_q, unit_q = (values[q] - value_p * link) * scale, (ones[q] - unit_p * link) * scale
        along += value_p * unit_p + value_q * unit_q
        norm += unit_p * unit_p + unit_q * unit_q
        for later in own_part(place + 2, size):
            values[later] -= value_p * factor[p, later] + value_q * factor[q, later]
            ones[later] -= unit_p * factor[p, later] + unit_q * factor[q, later]
        team_sync()
        if member() == 0:
            values[q], ones[q] = value_q, unit_q
            values[p], ones[p] = value_p, unit_p
    team_sync()
    level = along / norm if free else 0.0
    add_scaled(values, -level, ones, 0, size)
    for place in range(size - 1, -1, -2):  # back, by columns: unlike a sum, that need not wait
        p, q = np.uint64(place), np.uint64(max(place - 1, 0))
        value_p = values[p] * factor[p, p]
        value_q = (values[q] - value_p * factor[q, p]) * factor[q, q]
        for row in own_part(0, q):
            values[row] -= value_p * factor[row, p] + value_q * factor[row, q]
        team_sync()
        if member() == 0:
            values[q] = value_q
            values[p] = value_p  # last, since it is the same place as q if that has no partner
    team_sync()
    return level
