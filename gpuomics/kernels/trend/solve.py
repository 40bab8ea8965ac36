"""The exact solver: an active-set method on the dual, warm-started along the penalties.

It minimises `sum(w * (y - f) ** 2) / 2 + penalty * sum(abs(change of f's slope))`. The dual is the
double running sum of the weighted residuals; it stays within +-penalty, and f bends only where it
touches a bound. For given bends, f is a linear spline, whose equations are tridiagonal and well
conditioned however uneven the positions are.
"""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import helper
from gpuomics.kernels.trend.evaluate import locate

TIED = 1e-10
"""Positions closer than this share of their range are one."""
SLACK = 1e-10

# The rows of a problem's scratch space.
X, Y, W, FIT, DUAL, TARGET, SIGN, VALUE, COUPLING, INVERSE, PREVIOUS, LEFT, RIGHT, SHARE = range(14)
ROWS = 14


def solve(
    backend: Backend, x: Array, y: Array, weights: Array, penalties: Array, relative: bool
) -> tuple[Array, Array]:
    """Fits as curves x weightings x penalties x points, and the least penalty that gives a line.

    `x` and `y` are curves x points, sorted by `x` with its NaN last. `weights` is curves x
    weightings x points; a point without weight is predicted. `penalties` descend and, if
    `relative`, are shares of each problem's least penalty for a line.
    """
    xp, (curves, weightings, points) = backend.xp, weights.shape
    scratch = xp.empty((curves * weightings, ROWS, points))
    fits = xp.empty((len(scratch), len(penalties), points))
    straight = xp.empty(len(scratch))
    flat = weights.reshape(-1, points)
    backend.launch(
        trend_path,
        len(scratch),
        x,
        y,
        flat,
        penalties,
        int(relative),
        scratch,
        fits,
        straight,
        width=1,
    )
    return fits.reshape(curves, weightings, -1, points), straight.reshape(curves, weightings)


def trend_path(
    item: int,
    x: Any,
    y: Any,
    weights: Any,
    penalties: Any,
    relative: int,
    scratch: Any,
    fits: Any,
    straight: Any,
) -> None:
    """One curve under one weighting, at every penalty."""
    curve, work = item // (len(weights) // len(x)), scratch[item]
    count, origin = _merge(x[curve], y[curve], weights[item], work)
    for point in range(x.shape[1]):
        left, right, share = locate(work[X], count, x[curve, point])
        work[LEFT, point], work[RIGHT, point], work[SHARE, point] = left, right, share
    line = earlier = 0.0
    # Step -1 fits the line, whose dual starts the path.
    for step in range(-1, len(penalties)):
        penalty = np.inf if step < 0 else penalties[step] * (line if relative else 1.0)
        solved = True
        if count < 3 or penalty == 0:
            for point in range(count):
                work[FIT, point] = work[Y, point]
        elif step < 0 or penalty < earlier:
            for point in range(count):
                work[DUAL, point] *= penalty / earlier if step >= 0 else 0.0
            solved = _descend(work, count, penalty)
            earlier = penalty
        if step < 0:
            for point in range(count):
                line = max(line, abs(work[DUAL, point]))
            straight[item] = earlier = line
            continue
        for point in range(x.shape[1]):
            low = work[FIT, np.uint32(work[LEFT, point])]
            high = work[FIT, np.uint32(work[RIGHT, point])]
            value = origin + low + work[SHARE, point] * (high - low)
            fits[item, step, point] = value if solved else np.nan


@helper
def _merge(x: Any, y: Any, weights: Any, work: Any) -> Any:
    """Keep the points with weight. Ties become one point, with their mean and summed weight."""
    lowest, highest, origin = np.inf, -np.inf, 0.0
    for point in range(len(x)):
        if weights[point] > 0 and not math.isnan(x[point] + y[point]):
            lowest, highest, origin = min(lowest, x[point]), x[point], y[point]
    count = 0
    work[FIT, 0] = np.nan
    for point in range(len(x)):
        if weights[point] > 0 and not math.isnan(x[point] + y[point]):
            if count == 0 or x[point] - work[X, count - 1] > TIED * (highest - lowest):
                work[X, count] = x[point]
                work[Y, count] = work[W, count] = work[SIGN, count] = work[DUAL, count] = 0.0
                count += 1
            work[W, count - 1] += weights[point]
            step = y[point] - origin - work[Y, count - 1]
            work[Y, count - 1] += step * weights[point] / work[W, count - 1]
    return count, origin


@helper
def _descend(work: Any, count: Any, penalty: Any) -> Any:
    """From a feasible dual to the optimum, adding or removing one bend at a time."""
    released, solved, rounds = -1, False, 0
    floor = 0.0  # wrong bends at least this large have proved to be rounding errors
    worst = 0.0
    while not solved and rounds < 100 + 50 * count:
        rounds += 1
        _eliminate(work, count, penalty)
        blocked, reach, wrong, size = _substitute(work, count, penalty, floor)
        for index in range(1, count - 1):
            point = np.uint32(index)
            dual = work[DUAL, point] + reach * (work[TARGET, point] - work[DUAL, point])
            work[DUAL, point] = max(-penalty, min(penalty, dual))
        if blocked >= 0:
            work[SIGN, blocked] = math.copysign(1.0, work[TARGET, blocked])
            if blocked == released and reach == 0:
                floor = worst
            released = -1
        elif wrong >= 0:
            work[SIGN, wrong], released, worst = 0.0, wrong, size
        else:
            solved = True
    return solved


@helper
def _eliminate(work: Any, count: Any, penalty: Any) -> None:
    """Build the spline's equations from left to right, eliminating each knot in turn."""
    knot = np.uint32(0)
    diagonal, right_side = work[W, 0], work[W, 0] * work[Y, 0]
    start, total, first, second, plain, moment = work[X, 0], 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(1, count):
        point = np.uint32(index)
        offset, weight = work[X, point] - start, work[W, point]
        if work[SIGN, point] == 0 and index < count - 1:
            total, plain = total + weight, plain + weight * work[Y, point]
            first, second = first + weight * offset, second + weight * offset * offset
            moment += weight * offset * work[Y, point]
            continue
        inverse, turn = 1 / offset, work[SIGN, knot] - work[SIGN, point]
        pull = penalty * turn * inverse if turn != 0 else 0.0
        first, second, moment = first * inverse, second * inverse * inverse, moment * inverse
        pivot, between = 1 / (diagonal + (total - 2 * first + second)), first - second
        value = (right_side + (plain - moment + pull)) * pivot
        work[VALUE, knot], work[COUPLING, knot] = value, between * pivot
        work[INVERSE, point], work[PREVIOUS, point] = inverse, knot
        diagonal = weight + second - between * between * pivot
        right_side = weight * work[Y, point] + moment - pull - between * value
        knot, start = point, work[X, point]
        total = first = second = plain = moment = 0.0
    work[FIT, knot] = right_side / diagonal


@helper
def _substitute(work: Any, count: Any, penalty: Any, floor: Any) -> Any:
    """The fit and its dual, from right to left.

    Returns the point whose bound blocks the way to that dual first, the share of the way that is
    free, the knot that bends most against its sign, and by how much. -1 stands for none.
    """
    blocked, reach, wrong, size = -1, 1.0, -1, 0.0
    knot, later_slope, dual, summed = np.uint32(count - 1), 0.0, 0.0, 0.0
    limit = penalty * (1 + SLACK)
    while knot > 0:
        before, value = np.uint32(work[PREVIOUS, knot]), work[FIT, knot]
        work[FIT, before] = work[VALUE, before] - work[COUPLING, before] * value
        slope = (value - work[FIT, before]) * work[INVERSE, knot]
        bend = work[SIGN, knot] * (later_slope - slope)
        if bend < size and (floor == 0 or bend > floor):
            wrong, size = np.int64(knot), bend  # type: ignore[assignment]
        work[TARGET, knot] = dual = penalty * work[SIGN, knot] if work[SIGN, knot] != 0 else 0.0
        summed += work[W, knot] * (work[Y, knot] - value)
        position = work[X, knot]
        for index in range(np.int64(knot) - 1, np.int64(before), -1):
            point = np.uint32(index)
            dual += (position - work[X, point]) * summed
            position = work[X, point]
            work[FIT, point] = fit = value + slope * (position - work[X, knot])
            work[TARGET, point] = dual
            summed += work[W, point] * (work[Y, point] - fit)
            if abs(dual) > limit:
                now = work[DUAL, point]
                free = max(0.0, (math.copysign(penalty, dual) - now) / (dual - now))
                if free < reach:
                    blocked, reach = index, free
        knot, later_slope = before, slope
    return blocked, reach, wrong, size
