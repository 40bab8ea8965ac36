"""An active-set method for the SVM's dual, as helpers that any work item can call.

With K the Gram matrix, it minimises b'Kb / 2 - y'b over `beta` = b, where y * b lies between 0
and the cost; a free intercept adds that b sums to 0. The samples strictly between their bounds
lie on the margin, and one Cholesky solve places them all. Each pivot moves one sample into that
set or out of it, so a warm start costs only as many pivots as samples change sides.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import helper
from gpuomics.kernels.svm.vectors import (
    add_scaled,
    combine,
    dot,
    padded_zeros,
    solve_lower,
    solve_upper,
)

TOLERANCE = 1e-6
"""How far a decision value may be on the wrong side of its margin: libsvm's `tol`."""
PIVOTS_PER_SAMPLE = 100
# Keeps the factor regular when more samples are on the margin than the features can hold. It
# only shapes the steps, which then run into a bound; the problem solved is the exact one.
RIDGE = 1e-11
SNAP = 1e-11  # a value this near its bound, relatively, is on it

# Rows of `Duals.numbers` and `Duals.places`.
LOWER, UPPER, APPLIED, RESIDUAL, STEP, WORK = range(6)
MARGIN, SUMMED, PICKS = range(3)


class Duals(NamedTuple):
    """The state of a batch. The decision value of sample i is `fitted[p, i] + intercept[p]`."""

    y: Array  # problems x padded samples
    beta: Array  # likewise; the weights are the samples' sum, each times its beta
    fitted: Array  # likewise: K beta
    gram: Array  # problems x samples x padded samples
    intercept: Array  # per problem
    failures: Array  # per problem: how many calls ended short of their tolerance
    size: Array  # per problem: the samples up to the last one with a cost
    included: Array  # per problem: the features that `fitted` holds
    factor: Array
    numbers: Array
    places: Array
    free_intercept: bool


def allocate(backend: Backend, y: Array, cost: Array, free_intercept: bool = True) -> Duals:
    """A cold start for `y` (+1 or -1) and `cost` (C times the weight), problems x samples."""
    xp = backend.xp
    problems, samples = y.shape
    signs, numbers = padded_zeros(backend, *y.shape), padded_zeros(backend, problems, 6, samples)
    signs[:, :samples] = y
    numbers[:, LOWER, :samples] = xp.where(y < 0, -cost, 0.0)
    numbers[:, UPPER, :samples] = xp.where(y > 0, cost, 0.0)
    return Duals(
        y=signs,
        beta=padded_zeros(backend, problems, samples),
        fitted=padded_zeros(backend, problems, samples),
        gram=padded_zeros(backend, problems, samples, samples),
        intercept=xp.zeros(problems, np.float64),
        failures=xp.zeros(problems, np.int64),
        size=((cost > 0) * xp.arange(1, samples + 1)).max(axis=1),
        included=xp.zeros(problems, np.int64),
        factor=xp.empty((problems, samples, samples | 1), np.float64),  # odd: spreads over a cache
        numbers=numbers,
        places=xp.zeros((problems, 3, samples), np.int32),
        free_intercept=free_intercept,
    )


def bytes_per_problem(samples: int) -> int:
    """What `allocate` takes, at most."""
    return 8 * (samples + 64) * (2 * samples + 12)


@helper
def solve_features(duals: Duals, problem: Any, x: Any, count: Any, tolerance: Any) -> Any:
    """Solve on the first `count` rows of `x`, features x padded samples; return the pivots.

    `count` may only grow between calls. Only the Gram rows of samples that reach the margin are
    computed, and only over the features that they lack.
    """
    size = duals.size[problem]
    for feature in range(duals.included[problem], count):
        weight = dot(x[feature], duals.beta[problem], size)
        add_scaled(duals.fitted[problem], weight, x[feature], 0, size)
    duals.included[problem] = count
    return _solve(duals, problem, x, count, tolerance, True)


@helper
def solve_gram(duals: Duals, problem: Any, tolerance: Any) -> Any:
    """Solve on `duals.gram[problem]`, however the caller has changed it; return the pivots."""
    gram, fitted, size = duals.gram[problem], duals.fitted[problem], duals.size[problem]
    picks = duals.places[problem, PICKS]
    for sample in range(size):
        fitted[sample], picks[sample] = 0.0, sample
    combine(fitted, gram, picks, duals.beta[problem], size, size)
    return _solve(duals, problem, gram, 0, tolerance, False)


@helper
def update_gram(duals: Duals, problem: Any, feature: Any, sign: Any) -> None:
    """For `solve_gram`: add (`sign` 1.0) or remove (-1.0) a feature, a value per sample."""
    size = duals.size[problem]
    for sample in range(size):
        add_scaled(duals.gram[problem, sample], sign * feature[sample], feature, 0, size)


@helper
def _solve(duals: Duals, problem: Any, x: Any, count: Any, tolerance: Any, lazy: bool) -> Any:
    y, beta, fitted = duals.y[problem], duals.beta[problem], duals.fitted[problem]
    gram, factor, size = duals.gram[problem], duals.factor[problem], duals.size[problem]
    numbers, places, free = duals.numbers[problem], duals.places[problem], duals.free_intercept
    margin, work = places[MARGIN], numbers[WORK]
    wanted = 0
    for sample in range(size):
        if numbers[LOWER, sample] < beta[sample] < numbers[UPPER, sample]:
            margin[wanted] = sample
            wanted += 1
    held, pivots, shift, converged = 0, 0, 0.0, False
    while not converged and pivots < PIVOTS_PER_SAMPLE * (size + 10):
        while held < wanted:
            sample = margin[held]
            if lazy:  # a literal, so that `solve_gram` does not compile this
                _complete_row(gram[sample], x, count, sample, size, work, places)
            if held == 0 and free:  # a constant in K changes nothing if beta sums to 0
                shift = gram[sample, sample] if gram[sample, sample] > 0 else 1.0
            _append(factor, gram[sample], margin, held, shift, work)
            held += 1
        for place in range(held):
            sample = margin[place]
            numbers[APPLIED, place] = beta[sample]
            numbers[RESIDUAL, place] = y[sample] - fitted[sample]
        while held > 0:
            pivots += 1
            blocked = _advance(factor, numbers, margin, held, beta, free)
            if blocked < 0:
                break
            sample = margin[blocked]
            add_scaled(fitted, beta[sample] - numbers[APPLIED, blocked], gram[sample], 0, size)
            _remove(factor, numbers, margin, held, blocked)
            held -= 1
        for place in range(held):
            work[place] = beta[margin[place]] - numbers[APPLIED, place]
        combine(fitted, gram, margin, work, held, size)

        highest, rising, lowest, falling = _extremes(y, fitted, beta, numbers, size)
        if free:
            converged = highest - lowest <= tolerance
            # With one class only, one side is unbounded, and the other is the intercept.
            low = lowest if falling >= 0 else highest if rising >= 0 else 0.0
            duals.intercept[problem] = 0.5 * (low + (highest if rising >= 0 else low))
        else:
            converged = highest <= tolerance and -lowest <= tolerance
        level = y[margin[0]] - fitted[margin[0]] if free and held > 0 else 0.0
        entering = rising if highest - level > level - lowest else falling
        if entering < 0:
            break
        wanted = held + 1
        for place in range(held):
            if margin[place] == entering:  # rounding left it off the margin: just step again
                wanted = held
        if wanted > held:
            margin[held] = entering
    if not converged or math.isnan(fitted[0]):
        duals.failures[problem] += 1
    return pivots


@helper
def _complete_row(
    row: Any, x: Any, count: Any, sample: Any, size: Any, work: Any, places: Any
) -> None:
    """Add to a sample's Gram row the features, up to `count`, that it lacks."""
    while places[SUMMED, sample] < count:
        first = places[SUMMED, sample]
        taken = min(count - first, size)
        for k in range(taken):
            places[PICKS, k], work[k] = first + k, x[first + k, sample]
        combine(row, x, places[PICKS], work, taken, size)
        places[SUMMED, sample] = first + taken


@helper
def _append(factor: Any, row: Any, margin: Any, held: Any, shift: Any, work: Any) -> None:
    """Extend the Cholesky factor by the sample `margin[held]`, whose Gram row is `row`."""
    for place in range(held):
        work[place] = row[np.uint64(margin[place])] + shift
    solve_lower(factor, work, held)
    diagonal = left = row[margin[held]] + shift
    for place in range(held):
        factor[place, held] = work[place]
        left -= work[place] * work[place]
    factor[held, held] = 1.0 / math.sqrt(max(left, 0.0) + RIDGE * diagonal + 1e-100)


@helper
def _remove(factor: Any, numbers: Any, margin: Any, held: Any, gone: Any) -> None:
    """Take a place out of the margin. Givens rotations fold its row into the later ones."""
    extra = numbers[WORK]
    for column in range(gone + 1, held):
        extra[column] = factor[gone, column]
    for row in range(gone):
        above = factor[row]
        for column in range(np.uint64(gone), np.uint64(held - 1)):
            above[column] = above[np.uint64(column + np.uint64(1))]
    for row in range(gone + 1, held):
        old, new = factor[row], factor[row - 1]
        diagonal = 1.0 / old[row]
        inverse = 1.0 / math.sqrt(diagonal * diagonal + extra[row] * extra[row])
        cosine, sine = diagonal * inverse, extra[row] * inverse
        new[row - 1] = inverse
        for column in range(np.uint64(row + 1), np.uint64(held)):
            kept, folded = old[column], extra[column]
            new[np.uint64(column - np.uint64(1))] = cosine * kept + sine * folded
            extra[column] = cosine * folded - sine * kept
        margin[row - 1] = margin[row]
        numbers[APPLIED, row - 1] = numbers[APPLIED, row]
        numbers[RESIDUAL, row - 1] = numbers[RESIDUAL, row]


@helper
def _advance(factor: Any, numbers: Any, margin: Any, held: Any, beta: Any, free: Any) -> Any:
    """Step towards the margin's optimum. Return the place that a bound stopped, or -1."""
    residual, step, ones = numbers[RESIDUAL], numbers[STEP], numbers[WORK]
    for place in range(held):
        step[place], ones[place] = residual[place], 1.0
    along, norm = 0.0, 0.0
    for place in range(held):  # `solve_lower` for both at once
        solved, unit = step[place] * factor[place, place], ones[place] * factor[place, place]
        step[place], ones[place] = solved, unit
        along, norm = along + solved * unit, norm + unit * unit
        for later in range(np.uint64(place + 1), np.uint64(held)):
            step[later] -= solved * factor[place, later]
            ones[later] -= unit * factor[place, later]
    level = along / norm if free else 0.0
    add_scaled(step, -level, ones, 0, held)
    solve_upper(factor, step, held)
    drift = 0.0
    for place in range(held):
        drift += step[place]
    drift = drift / held if free else 0.0

    share, blocked = 1.0, -1
    for place in range(held):
        sample = np.uint64(margin[place])
        step[place] -= drift
        room = numbers[UPPER if step[place] > 0 else LOWER, sample] - beta[sample]
        if abs(room) < share * abs(step[place]):
            share, blocked = abs(room / step[place]), place
    for place in range(held):
        sample = np.uint64(margin[place])
        bound = numbers[UPPER if step[place] > 0 else LOWER, sample]
        moved = beta[sample] + share * step[place]
        arrived = place == blocked or abs(bound - moved) < SNAP * max(abs(beta[sample]), abs(moved))
        beta[sample] = bound if arrived else moved
        residual[place] = (1.0 - share) * (residual[place] - level)
    return blocked


@helper
def _extremes(y: Any, fitted: Any, beta: Any, numbers: Any, size: Any) -> Any:
    """The highest residual whose beta can rise, the lowest whose beta can fall, and whose."""
    up, down = numbers[STEP], numbers[WORK]
    for sample in range(size):  # vectorises, and leaves the search few branches to mispredict
        residual = y[sample] - fitted[sample]
        up[sample] = residual if beta[sample] < numbers[UPPER, sample] else -math.inf
        down[sample] = residual if beta[sample] > numbers[LOWER, sample] else math.inf
    highest, rising, lowest, falling = -math.inf, -1, math.inf, -1
    for sample in range(size):
        if up[sample] > highest:
            highest, rising = up[sample], sample
        if down[sample] < lowest:
            lowest, falling = down[sample], sample
    return highest, rising, lowest, falling
