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
    along, norm = 0.0, 0.0
    for row in range(np.uint64(size)):  # forward, for both right-hand sides at once
        solved, unit = values[row] * factor[row, row], ones[row] * factor[row, row]
        along, norm = along + solved * unit, norm + unit * unit
        for later in own_part(np.int64(row) + 1, size):
            values[later] -= solved * factor[row, later]
            ones[later] -= unit * factor[row, later]
        team_sync()
    level = along / norm if free else 0.0
    for place in own_part(0, size):
        values[place] = (values[place] - level * ones[place]) * factor[place, place]
    team_sync()
    for column in range(size - 1, 0, -1):  # back, by columns: unlike a sum, that need not wait
        at = np.uint64(column)
        solved = values[at] * factor[at, at]
        for row in own_part(0, column):
            values[row] -= solved * factor[row, at]
        team_sync()
    for place in own_part(0, size):
        values[place] *= factor[place, place]
    team_sync()
    return level
