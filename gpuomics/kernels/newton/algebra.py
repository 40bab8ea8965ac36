"""Work items for the matrix algebra of a step. Only upper triangles mean anything."""

from typing import Any

import numpy as np

from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.newton.space import (
    CHANGE,
    CHANGED,
    DIRECTION,
    PANEL,
    PIVOTS,
    PULL,
    RUNNING,
    SHARPNESS,
    SIZE,
    SLOPE,
    WEIGHTS,
    Space,
    own_columns,
)

CHUNK = 64  # rows whose panel stays in the first-level cache
FOLD = PANEL // 4


def differentiate(item: int, space: Space, hessian: Any, features: int) -> None:
    """`WIDTH` columns of the steepest descent, and of the sum of the unclipped rows' squares."""
    problem, start, panel, offset = own_columns(item, features)
    if space.status[problem] != RUNNING:
        return
    x, own = space.x[problem], space.x[problem, panel]
    pull, total = space.per_sample[problem, PULL], local_array(WIDTH, np.float64)
    for lane in range(np.uint64(WIDTH)):
        total[lane] = -space.per_feature[problem, WEIGHTS, start + lane]
    for first in range(0, space.counts[problem, SIZE], 4):  # LLVM leaves a lighter loop scalar
        p, q = np.uint64(first), np.uint64(first + 1)
        r, s = np.uint64(first + 2), np.uint64(first + 3)
        a, b, c, d = pull[p], pull[q], pull[r], pull[s]
        for lane in range(np.uint64(WIDTH)):
            at = offset + lane
            total[lane] += (a * own[p, at] + b * own[q, at]) + (c * own[r, at] + d * own[s, at])
    for lane in range(np.uint64(WIDTH)):
        space.per_feature[problem, DIRECTION, start + lane] = total[lane]

    picks, change = space.picks[problem], space.per_sample[problem, CHANGE]
    sums, changed = hessian[problem, panel], space.counts[problem, CHANGED]
    end: Any = np.int64(start) + WIDTH
    for first in range(0, changed, CHUNK):
        stop = min(changed, first + CHUNK)
        for top in range(0, min(features, end), 4):
            _add_products(sums, sums, x, (top, start), features, (picks, change), (first, stop))


def factorise(
    item: int, space: Space, hessian: Any, factor: Any, order: Any, features: int, rows: Any
) -> None:
    """`WIDTH` columns of some `rows` of U, where U' diag(U)^-1 U = `hessian` + I / sharpness.

    It reads the earlier rows of earlier columns. `order` counts from 0.
    """
    problem, start, panel, offset = own_columns(item, features)
    if space.status[problem] != RUNNING:
        return
    whole, own, given = factor[problem], factor[problem, panel], hessian[problem, panel]
    pivots, ridge = space.per_feature[problem, PIVOTS], 1.0 / space.per_problem[problem, SHARPNESS]
    total = local_array(WIDTH, np.float64)
    for row in range(rows[0], min(rows[1], np.int64(start) + WIDTH)):
        top, r = row & ~3, np.uint64(row)
        column, place = whole[r // np.uint64(PANEL)], r % np.uint64(PANEL)
        if row == top:
            _add_products(own, given, whole, (top, start), features, (order, pivots), (0, top))
        else:  # the terms of the rows since `top`
            o, p, q = np.uint64(top), np.uint64(min(top + 1, row - 1)), np.uint64(row - 1)
            a = pivots[o] * column[o, place]
            b, c = pivots[p] * column[p, place] * (p > o), pivots[q] * column[q, place] * (q > p)
            for lane in range(np.uint64(WIDTH)):
                at = offset + lane
                total[lane] = (own[r, at] + a * own[o, at]) + (b * own[p, at] + c * own[q, at])
            for lane in range(np.uint64(WIDTH)):
                own[r, offset + lane] = total[lane]
        if r >= start:  # only rounding makes a pivot smaller than the ridge
            pivots[r] = -1.0 / (max(column[r, place], 0.0) + ridge)


@helper
def _add_products(
    out: Any, given: Any, whole: Any, corner: Any, features: Any, terms: Any, picked: Any
) -> None:
    """Four rows of `out` = `given` + whole[picks]' diag(factors) whole[picks], from `corner` on.

    It takes four picks a turn, so that it is quick even if the sums do not fit in registers.
    The factors after the `picked` range must be 0, up to a multiple of 4.
    """
    (top, start), (picks, factors) = corner, terms
    tile, scaled = local_array((4, WIDTH), np.float64), local_array((4, 4), np.float64)
    row, size = np.uint64(top), np.uint64(PANEL)
    left, place, own, offset = whole[row // size], row % size, whole[start // size], start % size
    # Whole cache lines, from the diagonal to the column after the features.
    low = np.uint64(max(top - np.int64(start), 0) & ~7 & (WIDTH - 1))
    high = np.uint64(((min(features - np.int64(start), WIDTH - 1) | 7) & (WIDTH - 1)) + 1)
    for down in range(np.uint64(4)):
        for lane in range(np.uint64(WIDTH)):
            tile[down, lane] = given[row + down, offset + lane]
    for k in range(picked[0], picked[1], 4):
        for turn in range(4):
            pick, factor = np.uint64(picks[np.uint64(k + turn)]), factors[np.uint64(k + turn)]
            for down in range(np.uint64(4)):
                scaled[down, turn] = factor * left[pick, place + down]
        p, q = np.uint64(picks[np.uint64(k)]), np.uint64(picks[np.uint64(k + 1)])
        r, s = np.uint64(picks[np.uint64(k + 2)]), np.uint64(picks[np.uint64(k + 3)])
        for lane in range(low, high):
            at = offset + lane
            a, b, c, d = own[p, at], own[q, at], own[r, at], own[s, at]
            for down in range(np.uint64(4)):
                tile[down, lane] += (scaled[down, 0] * a + scaled[down, 1] * b) + (
                    scaled[down, 2] * c + scaled[down, 3] * d
                )
    for down in range(np.uint64(4)):
        for lane in range(np.uint64(WIDTH)):
            out[row + down, offset + lane] = tile[down, lane]


def project(item: int, space: Space, each: int) -> None:
    """How fast the step changes the slack of `4 * WIDTH` samples."""
    problem = np.uint32(np.uint32(item) // np.uint32(each))
    if space.status[problem] != RUNNING:
        return
    begin = 4 * WIDTH * (item - problem * each)
    slope, direction = space.per_sample[problem, SLOPE], space.per_feature[problem, DIRECTION]
    x, tile = space.x[problem], local_array((4, FOLD), np.float64)
    for first in range(begin, min(begin + 4 * WIDTH, space.counts[problem, SIZE]), 4):
        for down in range(4):
            for lane in range(FOLD):
                tile[down, lane] = 0.0
        p, q = np.uint64(first), np.uint64(first + 1)
        r, s = np.uint64(first + 2), np.uint64(first + 3)
        for panel in range(len(x)):
            for lane in range(FOLD):
                for at in (lane, lane + FOLD, lane + 2 * FOLD, lane + 3 * FOLD):
                    value = direction[np.uint64(panel * PANEL + at)]
                    tile[0, lane] += x[panel, p, at] * value
                    tile[1, lane] += x[panel, q, at] * value
                    tile[2, lane] += x[panel, r, at] * value
                    tile[3, lane] += x[panel, s, at] * value
        a = b = c = d = 0.0
        for lane in range(FOLD):
            a, b, c, d = a + tile[0, lane], b + tile[1, lane], c + tile[2, lane], d + tile[3, lane]
        slope[p], slope[q], slope[r], slope[s] = a, b, c, d
