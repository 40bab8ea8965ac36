"""An active-set method for the SVM's dual, as helpers that any team item can call.

With K the Gram matrix, it minimises b'Kb / 2 - y'b over `beta` = b, where y * b lies between 0
and the cost; a free intercept adds that b sums to 0. The samples strictly between their bounds
lie on the margin, and one Cholesky solve places them all. Each pivot moves a sample or two into
that set, or one out of it, so a warm start costs about as many pivots as samples change sides.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import (
    TEAM,
    WIDTH,
    helper,
    local_array,
    member,
    routine,
    team_count,
    team_sync,
)
from gpuomics.kernels.svm.cholesky import append, factorise, new_factors, remove, solve_levelled
from gpuomics.kernels.svm.vectors import add_scaled, combine, dot, padded_zeros
from gpuomics.kernels.team.together import (
    own_part,
    own_tiles,
    team_any,
    team_argmin,
    team_max,
    team_min,
    team_sum,
)

TOLERANCE = 1e-6
"""How far a decision value may be on the wrong side of its margin: libsvm's `tol`."""
PIVOTS_PER_SAMPLE = 100
COMPARABLE = 0.25  # the second sample enters if it is this far off, relative to the first
SNAP = 1e-11  # a value this near its bound, relatively, is on it

# Rows of `Duals.numbers` and `Duals.places`.
LOWER, UPPER, APPLIED, RESIDUAL, STEP, WORK = range(6)
MARGIN, SUMMED = range(2)  # the samples on the margin; the features in each sample's Gram row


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
    counting: Array  # 0, 1, 2, ...: picks every row for `combine`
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
        factor=new_factors(backend, problems, samples),
        numbers=numbers,
        places=xp.zeros((problems, 2, samples), np.int32),
        counting=xp.arange(samples, dtype=np.int32),
        free_intercept=free_intercept,
    )


def bytes_per_problem(samples: int) -> int:
    """What `allocate` takes, at most."""
    return 8 * (samples + 80) * (2 * samples + 12)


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
    team_sync()
    if member() == 0:
        duals.included[problem] = count
    return _solve(duals, problem, x, count, tolerance, True)


@helper
def solve_gram(duals: Duals, problem: Any, tolerance: Any, guessed: Any) -> Any:
    """Solve on `duals.gram[problem]`, however the caller has changed it; return the pivots.

    If the caller has `guessed` the solution and is right, nothing is factorised, and the intercept
    stays as it was.
    """
    gram, fitted, size = duals.gram[problem], duals.fitted[problem], duals.size[problem]
    beta, pivots = duals.beta[problem], 0
    combine(fitted, gram, duals.counting, beta, size, size, True)
    if guessed:
        highest, _, lowest, _ = _extremes(
            duals.y[problem], fitted, beta, duals.numbers[problem], size
        )
        guessed = highest - lowest <= tolerance
    if not guessed:
        pivots = _solve(duals, problem, gram, 0, tolerance, False)
    return pivots


@routine
def _solve(duals: Duals, problem: Any, x: Any, count: Any, tolerance: Any, lazy: bool) -> Any:
    y, beta, fitted = duals.y[problem], duals.beta[problem], duals.fitted[problem]
    gram, factor, size = duals.gram[problem], duals.factor[problem], duals.size[problem]
    numbers, places, free = duals.numbers[problem], duals.places[problem], duals.free_intercept
    margin, work = places[MARGIN], numbers[WORK]
    wanted = _list_margin(margin, beta, numbers, size)  # of which the factor has the first `held`
    held, pivots, shift, intercept, converged = 0, 0, 0.0, 0.0, False
    while not converged and pivots < PIVOTS_PER_SAMPLE * (size + 10):
        if lazy:  # a literal, so that `solve_gram` does not compile this
            for place in range(held, wanted):
                _complete_row(gram, x, count, np.uint64(margin[place]), size, places[SUMMED])
        if held == 0 and wanted > 0:
            if free:  # a constant in K changes nothing if beta sums to 0
                shift = gram[margin[0], margin[0]] if gram[margin[0], margin[0]] > 0 else 1.0
            factorise(factor, gram, margin, wanted, shift)
        else:
            for place in range(held, wanted):
                append(factor, gram, margin, place, shift, work)
        held = wanted
        for at in own_part(0, held):
            sample = np.uint64(margin[at])
            numbers[APPLIED, at], numbers[RESIDUAL, at] = beta[sample], y[sample] - fitted[sample]
        while held > 0:
            pivots += 1
            blocked = _advance(factor, numbers, margin, held, beta, free)
            if blocked < 0:
                break
            sample = np.uint64(margin[blocked])
            add_scaled(fitted, beta[sample] - numbers[APPLIED, blocked], gram[sample], 0, size)
            remove(factor, held, blocked, work)
            held -= 1
            _close_gap(numbers, margin, blocked, held)
        for at in own_part(0, held):
            work[at] = beta[np.uint64(margin[at])] - numbers[APPLIED, at]
        team_sync()
        combine(fitted, gram, margin, work, held, size, False)

        highest, rising, lowest, falling = _extremes(y, fitted, beta, numbers, size)
        if free:
            converged = highest - lowest <= tolerance
            # With one class only, one side is unbounded, and the other is the intercept.
            low = lowest if falling >= 0 else highest if rising >= 0 else 0.0
            intercept = 0.5 * (low + (highest if rising >= 0 else low))
        else:
            converged = highest <= tolerance and -lowest <= tolerance
        level = y[margin[0]] - fitted[margin[0]] if free and held > 0 else 0.0
        above, below = highest - level, level - lowest
        worse, other = (rising, falling) if above > below else (falling, rising)
        if worse < 0:
            break
        wanted = _enter(margin, held, worse)
        # Letting both sides enter at once saves many of the passes over all samples.
        if min(above, below) > max(tolerance, COMPARABLE * max(above, below)):
            wanted = _enter(margin, wanted, other)
    if member() == 0:
        duals.intercept[problem] = intercept
        if not converged or math.isnan(fitted[0]):
            duals.failures[problem] += 1
    team_sync()
    return pivots


@routine
def _enter(margin: Any, count: Any, sample: Any) -> Any:
    """Add `sample` to the list of `count` on the margin, and return the list's new length."""
    listed = False  # if so, rounding left it off the margin, and another step mends that
    for place in own_part(0, count):
        listed |= margin[place] == sample
    listed = team_any(listed)
    if not listed and member() == 0:
        margin[count] = sample
    team_sync()
    return count if listed else count + 1


@helper
def _list_margin(margin: Any, beta: Any, numbers: Any, size: Any) -> Any:
    """List the samples that are strictly between their bounds, and return how many there are."""
    listed = 0
    for first in range(0, size, TEAM):
        sample = np.uint64(min(first + member(), size - 1))
        between = (numbers[LOWER, sample] < beta[sample]) & (beta[sample] < numbers[UPPER, sample])
        between &= first + member() < size
        earlier, found = team_count(between)
        if between:
            margin[np.uint64(listed + earlier)] = sample
        listed += found
    team_sync()
    return listed


@helper
def _close_gap(numbers: Any, margin: Any, gap: Any, held: Any) -> None:
    """Move the margin's places after `gap` down by one, which leaves `held` of them."""
    for first in range(gap, held, TEAM):
        new = np.uint64(min(first + member(), held - 1))
        old = new + np.uint64(1)
        sample, applied, residual = margin[old], numbers[APPLIED, old], numbers[RESIDUAL, old]
        team_sync()
        if first + member() < held:
            margin[new], numbers[APPLIED, new], numbers[RESIDUAL, new] = sample, applied, residual
    team_sync()


@helper
def _complete_row(gram: Any, x: Any, count: Any, sample: Any, size: Any, summed: Any) -> None:
    """Add to a sample's Gram row the features, up to `count`, that it lacks."""
    total, first = local_array(WIDTH, np.float64), np.uint64(summed[sample])
    for start in own_tiles(0, size if first < np.uint64(count) else 0):
        for lane in range(np.uint64(WIDTH)):
            total[lane] = gram[sample, start + lane]
        for feature in range(first, np.uint64(count)):
            value = x[feature, sample]
            for lane in range(np.uint64(WIDTH)):
                total[lane] += value * x[feature, start + lane]
        for lane in range(np.uint64(WIDTH)):
            gram[sample, start + lane] = total[lane]
    team_sync()
    if member() == 0:
        summed[sample] = count


@helper
def _advance(factor: Any, numbers: Any, margin: Any, held: Any, beta: Any, free: Any) -> Any:
    """Step towards the margin's optimum. Return the place that a bound stopped, or -1."""
    residual, step = numbers[RESIDUAL], numbers[STEP]
    for place in own_part(0, held):
        step[place] = residual[place]
    level = solve_levelled(factor, step, held, free, numbers[WORK])
    drift = 0.0  # what rounding would add to the sum of beta
    for place in own_part(0, held):
        drift += step[place]
    drift = team_sum(drift) / held if free else 0.0

    share, blocked = 1.0, np.int64(-1)
    for place in own_part(0, held):
        sample = np.uint64(margin[place])
        step[place] -= drift
        room = numbers[UPPER if step[place] > 0 else LOWER, sample] - beta[sample]
        if abs(room) < share * abs(step[place]):
            share, blocked = abs(room / step[place]), np.int64(place)
    if team_any(blocked >= 0):
        share, blocked = team_argmin(share if blocked >= 0 else math.inf, blocked)
    for place in own_part(0, held):
        sample = np.uint64(margin[place])
        bound = numbers[UPPER if step[place] > 0 else LOWER, sample]
        moved = beta[sample] + share * step[place]
        near = abs(bound - moved) < SNAP * max(abs(beta[sample]), abs(moved))
        beta[sample] = bound if near or np.int64(place) == blocked else moved
        residual[place] = (1.0 - share) * (residual[place] - level)
    team_sync()
    return blocked


@routine
def _extremes(y: Any, fitted: Any, beta: Any, numbers: Any, size: Any) -> Any:
    """The highest residual whose beta can rise, the lowest whose beta can fall, and whose.

    Of equals, the first sample counts. Where there is none, it is -1.
    """
    high, low = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    for lane in range(np.uint64(WIDTH)):
        high[lane], low[lane] = -math.inf, math.inf
    for start in own_tiles(0, size):
        for lane in range(np.uint64(WIDTH)):
            up, down = _movable(y, fitted, beta, numbers, start + lane)
            high[lane] = up if up > high[lane] else high[lane]
            low[lane] = down if down < low[lane] else low[lane]
    highest, lowest = -math.inf, math.inf
    for lane in range(np.uint64(WIDTH)):
        highest, lowest = max(highest, high[lane]), min(lowest, low[lane])
    highest, lowest = team_max(highest), team_min(lowest)

    # Keeping track of the samples would halve the speed above. Only the winning lanes look again.
    rising = falling = size
    for lane in range(np.uint64(WIDTH)):
        if high[lane] == highest or low[lane] == lowest:
            for start in own_tiles(0, size):
                up, down = _movable(y, fitted, beta, numbers, start + lane)
                rising = min(rising, np.int64(start + lane) if up == highest else size)
                falling = min(falling, np.int64(start + lane) if down == lowest else size)
                if max(rising, falling) <= np.int64(start + lane):
                    break
    rising, falling = team_min(rising), team_min(falling)
    return (
        highest,
        (rising if highest > -math.inf else -1),
        lowest,
        (falling if lowest < math.inf else -1),
    )


@helper
def _movable(y: Any, fitted: Any, beta: Any, numbers: Any, sample: Any) -> Any:
    """A sample's residual if its beta can rise, and again if it can fall; or else an infinity."""
    residual = y[sample] - fitted[sample]
    up = residual if beta[sample] < numbers[UPPER, sample] else -math.inf
    return up, (residual if beta[sample] > numbers[LOWER, sample] else math.inf)
