"""Work items for what a step does once per problem."""

import math
from typing import Any

import numpy as np

from gpuomics.backend.items import helper
from gpuomics.kernels.newton.space import (
    ANCHOR,
    CHANGE,
    CHANGED,
    CONVERGED,
    COST,
    CURVATURE,
    DIRECTION,
    EXCESS,
    FAILED,
    LOSS,
    PANEL,
    PIVOTS,
    PULL,
    RUNNING,
    SETTLED,
    SHARPNESS,
    SIZE,
    SLACK,
    SLOPE,
    WEIGHTS,
    Space,
)

NEARLY_FULL = 0.9
SHARPEST = 1e5  # beyond it, the rounding of a slack would show in its pull


def advance(problem: int, space: Space, features: int, cap: float, moving: bool) -> None:
    """Go along the direction as far as pays. List the rows whose curvature changes there."""
    if space.status[problem] != RUNNING:
        return
    rows, own = space.per_sample[problem], space.per_problem[problem]
    weights, direction = space.per_feature[problem, WEIGHTS], space.per_feature[problem, DIRECTION]
    size, sharpness, length = np.uint64(space.counts[problem, SIZE]), own[SHARPNESS], 0.0
    if moving:
        length = _best_length(rows, size, weights, direction, features, sharpness, cap)
    for column in range(features):
        weights[column] += length * direction[column]
    for sample in range(size):
        rows[SLACK, sample] -= length * rows[SLOPE, sample]
    hinge = cap == 1.0
    if hinge and moving and (length > NEARLY_FULL or space.counts[problem, SETTLED] != 0):
        for sample in range(size):
            share = rows[ANCHOR, sample] + sharpness * rows[SLACK, sample]
            rows[ANCHOR, sample] = min(max(share, 0.0), cap)
        own[SHARPNESS] = sharpness = min(2.0 * sharpness, SHARPEST)

    loss, excess, count = 0.0, 0.0, np.uint64(0)
    for sample in range(size):
        cost, slack = rows[COST, sample], rows[SLACK, sample]
        share = rows[ANCHOR, sample] + sharpness * slack
        rows[PULL, sample] = pull = cost * min(max(share, 0.0), cap)
        lost = cost * max(slack, 0.0) * (1.0 if hinge else slack)
        loss, excess = loss + lost, excess + (lost - pull * slack)
        curvature = cost * np.float64((share > 0) & (share < cap))
        change = curvature - rows[CURVATURE, sample]
        space.picks[problem, count], rows[CHANGE, count] = sample, change
        rows[CURVATURE, sample] = curvature
        count += np.uint64(change != 0)
    for spare in range(np.int64(count), (np.int64(count) + 3) & ~3):  # they are read in fours
        space.picks[problem, spare], rows[CHANGE, spare] = 0, 0.0
    own[LOSS], own[EXCESS], space.counts[problem, CHANGED] = loss, excess if hinge else 0.0, count


@helper
def _best_length(
    rows: Any, size: Any, weights: Any, direction: Any, features: Any, sharpness: Any, cap: Any
) -> Any:
    """The root of the piecewise linear derivative along `direction`, by bracketed Newton steps."""
    along, norm = 0.0, 0.0
    for column in range(features):
        along += weights[column] * direction[column]
        norm += direction[column] * direction[column]
    length, low, high = 1.0, 0.0, math.inf
    for _ in range(60):
        first, second = along + length * norm, 0.0
        for sample in range(size):
            slope = rows[SLOPE, sample]
            share = rows[ANCHOR, sample] + sharpness * (rows[SLACK, sample] - length * slope)
            clipped, weighted = min(max(share, 0.0), cap), rows[COST, sample] * slope
            first -= weighted * clipped
            second += weighted * slope * np.float64(clipped == share)
        change = -first / (norm + sharpness * second)
        if not abs(change) > 1e-3 * length:
            break
        low, high = (length, high) if change > 0 else (low, length)
        length = length + change if low < length + change < high else 0.5 * (low + high)
    return length


def judge(problem: int, space: Space, hessian: Any, features: int, tolerance: float) -> None:
    """Stop if the duality gap is small, or else put the steepest descent beside the Hessian."""
    if space.status[problem] != RUNNING:
        return
    own, beside = space.per_problem[problem], hessian[problem, features // PANEL]
    gap, objective, ridge = 0.0, own[LOSS], 1.0 / own[SHARPNESS]
    for column in range(features):
        weight = space.per_feature[problem, WEIGHTS, column]
        descent = space.per_feature[problem, DIRECTION, column]
        gap, objective = gap + 0.5 * descent * descent, objective + 0.5 * weight * weight
        beside[column, np.uint64(features) % np.uint64(PANEL)] = descent * ridge
    space.counts[problem, SETTLED] = gap < 0.5 * tolerance * objective
    gap += own[EXCESS]
    if not gap > tolerance * objective:
        space.status[problem] = CONVERGED if math.isfinite(gap) else FAILED


def substitute(problem: int, space: Space, factor: Any, features: int) -> None:
    """Newton's direction, from the last feature back. `factorise` has done the forward half."""
    if space.status[problem] != RUNNING:
        return
    direction, pivots = space.per_feature[problem, DIRECTION], space.per_feature[problem, PIVOTS]
    for row in range(features):
        direction[row] = 0.0
    solved = 1.0
    for column in range(features, 0, -1):  # a column at a time: unlike a sum, that need not wait
        at, above = np.uint64(column), np.uint64(column - 1)
        own, place = factor[problem, at // np.uint64(PANEL)], at % np.uint64(PANEL)
        for row in range(at):
            direction[row] += solved * own[row, place]
        solved = direction[above] * pivots[above]
        direction[above] = -solved
