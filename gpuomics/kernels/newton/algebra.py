"""The matrix algebra of a Newton step. Matrices are in panels, and only upper triangles count."""

from typing import Any

import numpy as np

from gpuomics.backend.items import TEAM, WIDTH, helper, local_array, member, routine, team_sync
from gpuomics.kernels.newton.space import CHANGE, PANEL
from gpuomics.kernels.team.together import own_part, own_tiles

CHUNK = 64  # rows whose panel stays in the first-level cache
FOLD = PANEL // 4


@helper
def differentiate(descent: Any, x: Any, pull: Any, weights: Any, size: Any, features: Any) -> None:
    """The steepest descent: the sum of the rows of `x`, each times its pull, less the weights."""
    total = local_array(WIDTH, np.float64)
    for start in own_tiles(0, features):
        own, offset = x[start // np.uint64(PANEL)], start % np.uint64(PANEL)
        for lane in range(np.uint64(WIDTH)):
            total[lane] = -weights[start + lane]
        for first in range(0, size, 4):  # four rows a turn: LLVM leaves a lighter loop scalar
            p, q = np.uint64(first), np.uint64(first + 1)
            r, s = np.uint64(first + 2), np.uint64(first + 3)
            a, b, c, d = pull[p], pull[q], pull[r], pull[s]
            for lane in range(np.uint64(WIDTH)):
                at = offset + lane
                total[lane] += (a * own[p, at] + b * own[q, at]) + (c * own[r, at] + d * own[s, at])
        for lane in range(np.uint64(WIDTH)):
            descent[start + lane] = total[lane] if np.int64(start + lane) < features else 0.0
    team_sync()


@helper
def update_hessian(
    hessian: Any, x: Any, rows: Any, picks: Any, changed: Any, features: Any
) -> None:
    """Add the outer product of each picked row, times the change in its curvature."""
    terms = picks, rows[CHANGE]
    for start in own_tiles(0, features):
        sums = hessian[start // np.uint64(PANEL)]
        for first in range(0, changed, CHUNK):
            picked = first, min(changed, first + CHUNK)
            for top in range(0, min(features, np.int64(start) + WIDTH), 4):
                _add_products(sums, sums, x, (top, start), features, terms, picked)
    team_sync()


@routine
def factorise(
    factor: Any, pivots: Any, hessian: Any, ridge: Any, counting: Any, features: Any
) -> None:
    """The U for which U' D U = `hessian` + `ridge` I. `pivots` receives -D, a diagonal.

    The column after the features is carried along, which solves the forward half of the system.
    The team goes down one stripe of columns after another, a row at a time.
    """
    total = local_array(WIDTH, np.float64)
    for stripe in range(0, features + 1, TEAM * WIDTH):
        first = stripe + member() * WIDTH
        start, size = np.uint64(min(first, features)), np.uint64(PANEL)
        own, given, offset = factor[start // size], hessian[start // size], start % size
        for row in range(min(features, stripe + TEAM * WIDTH)):
            if row < first + WIDTH and first <= features:
                top, r = row & ~3, np.uint64(row)
                column, place = factor[r // size], r % size
                if row == top:  # this row and the next three get the terms of all rows above
                    terms = counting, pivots
                    _add_products(own, given, factor, (top, start), features, terms, (0, top))
                else:  # only the terms of the rows since `top` are missing
                    o, p, q = np.uint64(top), np.uint64(min(top + 1, row - 1)), np.uint64(row - 1)
                    a = pivots[o] * column[o, place]
                    b = pivots[p] * column[p, place] * (p > o)
                    c = pivots[q] * column[q, place] * (q > p)
                    for lane in range(np.uint64(WIDTH)):
                        at = offset + lane
                        total[lane] = (own[r, at] + a * own[o, at]) + (
                            b * own[p, at] + c * own[q, at]
                        )
                    for lane in range(np.uint64(WIDTH)):
                        own[r, offset + lane] = total[lane]
                if row >= first:  # only rounding makes a pivot smaller than the ridge
                    pivots[r] = -1.0 / (max(column[r, place], 0.0) + ridge)
            team_sync()


@routine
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


@helper
def substitute(direction: Any, factor: Any, pivots: Any, features: Any) -> None:
    """Newton's direction, from the last feature back. `factorise` has done the forward half."""
    for row in own_part(0, features):
        direction[row] = 0.0
    solved = 1.0
    for column in range(features, 0, -1):  # a column at a time: unlike a sum, that need not wait
        at, above = np.uint64(column), np.uint64(column - 1)
        own, place = factor[at // np.uint64(PANEL)], at % np.uint64(PANEL)
        for row in own_part(0, column):
            direction[row] += solved * own[row, place]
        team_sync()
        solved = direction[above] * pivots[above]
    team_sync()
    for row in own_part(0, features):
        direction[row] *= -pivots[row]
    team_sync()


@routine
def project(slope: Any, x: Any, direction: Any, size: Any, features: Any) -> None:
    """How fast a move along `direction` lowers each sample's slack, four samples at a time."""
    tile, width = local_array((4, FOLD), np.float64), min(FOLD, WIDTH)
    for first in range(4 * member(), size, 4 * TEAM):
        for down in range(4):
            for lane in range(width):
                tile[down, lane] = 0.0
        p, q = np.uint64(first), np.uint64(first + 1)
        r, s = np.uint64(first + 2), np.uint64(first + 3)
        for panel in range((features + PANEL - 1) // PANEL):
            for lane in range(FOLD):
                own = lane if WIDTH > 1 else 0  # On a GPU, more sums would only take registers.
                for at in (lane, lane + FOLD, lane + 2 * FOLD, lane + 3 * FOLD):
                    value = direction[np.uint64(panel * PANEL + at)]
                    tile[0, own] += x[panel, p, at] * value
                    tile[1, own] += x[panel, q, at] * value
                    tile[2, own] += x[panel, r, at] * value
                    tile[3, own] += x[panel, s, at] * value
        a = b = c = d = 0.0
        for lane in range(width):
            a, b, c, d = a + tile[0, lane], b + tile[1, lane], c + tile[2, lane], d + tile[3, lane]
        slope[p], slope[q], slope[r], slope[s] = a, b, c, d
    team_sync()
