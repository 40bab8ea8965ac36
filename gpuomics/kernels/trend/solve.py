"""The exact solver: block pivoting on the bends, warm-started along the penalties.

It minimises `sum(w * (y - f) ** 2) / 2 + penalty * sum(abs(change of f's slope))`. The dual is the
double running sum of the weighted residuals; it stays within +-penalty, and f bends only where it
touches a bound. For given bends, one sweep each way gives f and its dual. A round then adds a bend
at every peak of the dual beyond its bound, and removes every bend that goes against its sign.

Lanes are curves. They sweep together, without branches, each at its own penalty.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.trend.evaluate import locate

TIED = 1e-10
"""Positions closer than this share of their range are one."""
SLACK, NOISE = 1e-10, 1e-14
"""What the dual may exceed its bound by: shares of that bound, and of the largest possible dual."""
PATIENCE = 16
"""Rounds at one penalty, after which a curve takes careful steps: bold ones can cycle."""
LANES = 16

# Scratch space is points x rows x LANES, flat: constant offsets let the lanes vectorise.
GAP, W, Y, SIGN, SLOPE, TILT, STRIDE = (np.uint64(row * LANES) for row in range(7))
FIT, VERDICT = SLOPE, TILT  # which they replace on the way back
X, SAMPLE, LEFT, RIGHT, SHARE, KEPT, NOTE_ROWS = range(7)
# A lane's state.
COUNT, WANTED, ORIGIN, ROUNDING, LINE, STEP, ROUNDS, PENALTY, LIMIT = range(9)
OBJECTIONS, LARGEST, FIELDS = range(9, 12)


class Curves(NamedTuple):
    """Curves x points, sorted by position. Incomplete points come last, and their `x` is NaN."""

    x: Array
    y: Array
    sample: Array


def sort_points(xp: Any, x: Array, y: Array) -> Curves:
    """From curves x samples."""
    x = xp.where(xp.isnan(y), np.nan, x)
    order = xp.argsort(x, axis=1, kind="stable")
    cells = order + x.shape[1] * xp.arange(len(x))[:, None]
    return Curves(x.take(cells), y.take(cells), order)


def solve(
    backend: Backend,
    curves: Curves,
    penalties: Array,
    relative: bool,
    folds: Array = None,
    n_folds: int = 0,
) -> tuple[Array, Array]:
    """Fits as curves x penalties x samples, and each curve's least penalty that gives a line.

    `penalties` has one row, or one per curve. They descend and, if `relative`, are shares of that
    least penalty. With `folds`, each sample's value is predicted from the other folds.
    """
    xp, (count, points) = backend.xp, curves.x.shape
    width, padded = min(LANES, backend.width), -(-count // LANES) * LANES
    lanes = width if width > 1 else padded * max(n_folds, 1)  # a CPU reuses what is in its cache
    work = backend.aligned_zeros(lanes // LANES * points * int(STRIDE), np.float64)
    notes = xp.empty((lanes, NOTE_ROWS, points))
    fits = xp.full((count, penalties.shape[1], points), np.nan)
    straight = xp.empty((max(n_folds, 1), padded))
    folds = xp.full(points, -1, np.int64) if folds is None else folds
    arguments = curves, folds, penalties, int(relative), work, notes, fits, straight
    backend.launch(trend_paths, lanes // width, *arguments, width=width)
    return fits, straight[0, :count]


def working_bytes(points: int, penalties: int, n_folds: int) -> int:
    """What `sort_points` and `solve` need per curve."""
    return 8 * points * (max(n_folds, 1) * (int(STRIDE) // LANES + NOTE_ROWS) + penalties + 5)


def trend_paths(
    item: int,
    curves: Curves,
    folds: Any,
    penalties: Any,
    relative: int,
    work: Any,
    notes: Any,
    fits: Any,
    straight: Any,
) -> None:
    """Items take turns at the blocks of `WIDTH` curves without one fold, along every penalty."""
    state, steps = local_array((FIELDS, WIDTH), np.float64), penalties.shape[1]
    own = item * WIDTH
    start = np.uint64(own // LANES * len(folds)) * STRIDE + np.uint64(own % LANES)
    for task in range(own, straight.size, len(notes)):
        fold, first = task // straight.shape[1], task % straight.shape[1]
        most, busy = 1, min(WIDTH, len(fits) - first)
        for lane in range(WIDTH):
            curve, at = min(first + lane, len(fits) - 1), start + np.uint64(lane)
            _merge(curves, curve, folds, fold, work, at, notes[own + lane], state, lane)
            most = max(most, int(state[COUNT, lane]))
            # Step -1 fits the line. Lanes beyond the last curve have finished.
            state[STEP, lane], state[LIMIT, lane] = (-1 if lane < busy else steps), np.inf
            state[PENALTY, lane] = state[ROUNDS, lane] = 0.0
        while busy > 0:
            _round(work, start, most, state)
            for lane in range(WIDTH):
                step, curve, count = int(state[STEP, lane]), first + lane, state[COUNT, lane]
                at, solved = start + np.uint64(lane), state[OBJECTIONS, lane] == 0
                state[ROUNDS, lane] = rounds = state[ROUNDS, lane] + 1
                if not solved and rounds >= PATIENCE:
                    _step_carefully(work, at, int(count), notes[own + lane], rounds == PATIENCE)
                if step < steps and (solved or rounds > 200 + 10 * count):
                    if step < 0:
                        straight[fold, curve] = state[LINE, lane] = state[LARGEST, lane]
                    scale = state[LINE, lane] if relative else 1.0
                    penalty = reached = state[LINE, lane] if step < 0 else state[PENALTY, lane]
                    while step < steps and penalty >= reached:
                        if step >= 0 and solved:
                            _write(work, at, notes[own + lane], state, lane, fits[curve, step])
                        step += 1
                        if step < steps:
                            penalty = scale * penalties[min(curve, len(penalties) - 1), step]
                    state[STEP, lane], state[PENALTY, lane], state[ROUNDS, lane] = (
                        step,
                        penalty,
                        0.0,
                    )
                    state[LIMIT, lane] = penalty * (1 + SLACK) + state[ROUNDING, lane]
                    busy -= step == steps


@helper
def _merge(
    curves: Curves,
    curve: Any,
    folds: Any,
    fold: Any,
    work: Any,
    start: Any,
    notes: Any,
    state: Any,
    lane: Any,
) -> None:
    """Lay out the points outside `fold`, and note where the wanted ones lie among them.

    Ties become one point, with their mean and summed weight. Zeros pad it, and change no sum.
    """
    x, y, samples = curves.x[curve], curves.y[curve], curves.sample[curve]
    known = wanted = 0
    for point in range(len(x)):
        at, own = start + np.uint64(point) * STRIDE, folds[np.uint64(samples[point])]
        work[at + GAP] = work[at + W] = work[at + Y] = work[at + SIGN] = 0.0
        notes[X, np.uint64(known)], notes[LEFT, np.uint64(known)] = x[point], y[point]
        notes[SHARE, np.uint64(wanted)] = x[point]
        notes[SAMPLE, np.uint64(wanted)] = samples[point]
        known += (own != fold) & (not math.isnan(x[point]))
        wanted += (own == fold) | (own < 0)
    span, origin = notes[X, max(known - 1, 0)] - notes[X, 0], notes[LEFT, 0]
    at, count, last, total = start, 0, notes[X, 0], 0.0
    for point in range(known):
        position, value = notes[X, point], notes[LEFT, point] - origin
        if count == 0 or position - last > TIED * span:
            at = start + np.uint64(count) * STRIDE
            work[at + GAP], work[at + W], work[at + Y] = position - last, 1.0, value
            notes[X, np.uint64(count)] = last = position
            count += 1
        else:
            work[at + W] += 1
            work[at + Y] += (value - work[at + Y]) / work[at + W]
        total += abs(value)
    for point in range(wanted):
        left, right, share = locate(notes[X], count, notes[SHARE, point])
        notes[LEFT, point], notes[RIGHT, point], notes[SHARE, point] = left, right, share
    state[COUNT, lane], state[WANTED, lane], state[ORIGIN, lane] = count, wanted, origin
    state[ROUNDING, lane] = NOISE * total * span


@helper
def _write(work: Any, start: Any, notes: Any, state: Any, lane: Any, fit: Any) -> None:
    for point in range(int(state[WANTED, lane])):
        low = work[start + np.uint64(notes[LEFT, point]) * STRIDE + FIT]
        high = work[start + np.uint64(notes[RIGHT, point]) * STRIDE + FIT]
        value = state[ORIGIN, lane] + low + notes[SHARE, point] * (high - low)
        fit[np.uint64(notes[SAMPLE, point])] = value


@helper
def _step_carefully(work: Any, start: Any, count: Any, notes: Any, first: Any) -> None:
    """Lawson and Hanson's step, which never raises the cost and so cannot cycle.

    The `KEPT` bends have the right signs. They move towards the fit's until one vanishes, and
    bends are added only once the whole way is free.
    """
    reach, blocked = 1.0, False
    for point in range(1, count):
        at = start + np.uint64(point) * STRIDE
        notes[KEPT, point] = kept = 0.0 if first else notes[KEPT, point]
        if work[at + SIGN] != 0 and work[at + VERDICT] < 0:
            reach, blocked = min(reach, kept / (kept - work[at + VERDICT])), True
    for point in range(1, count):
        at = start + np.uint64(point) * STRIDE
        kept, verdict = notes[KEPT, point], work[at + VERDICT]
        if work[at + SIGN] == 0:
            if verdict != 0 and not blocked:
                work[at + SIGN] = math.copysign(1.0, verdict)
        elif verdict < 0 and kept / (kept - verdict) <= reach:
            work[at + SIGN] = notes[KEPT, point] = 0.0
        else:
            notes[KEPT, point] = max(0.0, kept + reach * (verdict - kept))


@helper
def _round(work: Any, start: Any, count: Any, state: Any) -> None:
    """Fit every lane with its present bends, and change those that the fit's dual objects to.

    Going right, the cost so far is `(ff f^2 + 2 fs f s + ss s^2) / 2 - on_f f - on_s s` in the
    value f and the slope s. A bend frees s, whose best value is `SLOPE - TILT * f`.
    A point's `VERDICT` is its bend, negative if against its sign, or else the dual at a peak.
    """
    ff, fs = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    ss, earlier = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    on_f, on_s = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    for lane in range(WIDTH):
        ff[lane] = fs[lane] = ss[lane] = on_f[lane] = on_s[lane] = earlier[lane] = 0.0
    for point in range(count):
        for lane in range(WIDTH):
            at = start + np.uint64(point) * STRIDE + np.uint64(lane)
            gap, weight, sign, before = work[at + GAP], work[at + W], work[at + SIGN], earlier[lane]
            mixed, pull = fs[lane] - gap * ff[lane], on_s[lane] - gap * on_f[lane]
            square, bent = ss[lane] - gap * (fs[lane] + mixed), sign != 0
            inverse = 1 / square
            slope = (pull + state[PENALTY, lane] * (sign - before)) * inverse if bent else 0.0
            tilt = mixed * inverse if bent else 0.0
            ff[lane] = ff[lane] + weight - mixed * tilt
            on_f[lane] = on_f[lane] + weight * work[at + Y] - mixed * slope
            fs[lane], ss[lane] = (0.0 if bent else mixed), (0.0 if bent else square)
            on_s[lane], earlier[lane] = (0.0 if bent else pull), (sign if bent else before)
            work[at + SLOPE], work[at + TILT] = slope, tilt
    fit, later, dual, summed = ff, fs, ss, on_f
    for lane in range(WIDTH):
        inverse = 1 / ss[lane] if ss[lane] > 0 else 0.0
        slope = (on_s[lane] - state[PENALTY, lane] * earlier[lane]) * inverse
        tilt = fs[lane] * inverse
        fit[lane] = (on_f[lane] - fs[lane] * slope) / (ff[lane] - fs[lane] * tilt)
        later[lane] = slope - tilt * fit[lane]
        dual[lane] = summed[lane] = state[OBJECTIONS, lane] = state[LARGEST, lane] = 0.0
    for point in range(count - 1, 0, -1):
        for lane in range(WIDTH):
            at = start + np.uint64(point) * STRIDE + np.uint64(lane)
            gap, sign, value, right = work[at + GAP], work[at + SIGN], fit[lane], summed[lane]
            left, bent = right + work[at + W] * (work[at + Y] - value), sign != 0
            penalty, free, carried = state[PENALTY, lane], later[lane], dual[lane]
            after = work[at + SLOPE] - work[at + TILT] * value
            slope, here = (after if bent else free), (penalty * sign if bent else carried)
            beyond = (abs(here) > state[LIMIT, lane]) & (here * left <= 0) & (here * right >= 0)
            verdict = here * (free - slope) if bent else (here if beyond else 0.0)
            objects, bold = beyond | (bent & (verdict < 0)), state[ROUNDS, lane] < PATIENCE - 1
            changed = 0.0 if bent else math.copysign(1.0, here)
            work[at + SIGN] = changed if objects & bold else sign
            work[at + FIT], work[at + VERDICT] = value, verdict
            state[OBJECTIONS, lane] += 1.0 if objects else 0.0
            largest = state[LARGEST, lane]
            state[LARGEST, lane] = abs(here) if abs(here) > largest else largest
            fit[lane], later[lane] = value - gap * slope, slope
            dual[lane], summed[lane] = here + gap * left, left
    for lane in range(WIDTH):
        work[start + np.uint64(lane) + FIT] = fit[lane]
