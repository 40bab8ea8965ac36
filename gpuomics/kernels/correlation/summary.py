"""Standard errors and intervals from a statistic's resampled values."""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import helper, local_array
from gpuomics.kernels.correlation.selection import count_around, neighbours

ROUNDING = 1e-12
CHAINS = 16
"""Independent partial sums, which vectorise."""
GUESS_INSIDE = 0.8
"""The search for a limit starts at this share of the way to normal theory's."""


def jackknife(backend: Backend, values: Array, present: Array, ends: Array) -> Array:
    """Rows x strata x (units, sum of squared deviations, sum of cubed ones).

    After its first column, `values` has one per unit left out, and stratum `s` ends at unit
    `ends[s]`. Only the units that are `present` (above zero; a row each, or one for all) count.
    """
    moments = backend.xp.empty((len(values), len(ends), 3))
    backend.launch(
        stratum_moments, len(values) * len(ends), values, present, ends, moments, width=1
    )
    return moments


def stratum_moments(item: int, values: Any, present: Any, ends: Any, moments: Any) -> None:
    """One row's moments in one stratum."""
    row, stratum = item // len(ends), item % len(ends)
    start = ends[stratum - 1] if stratum > 0 else 0
    own, left_out = present[min(row, len(present) - 1)], values[row][1:]
    units = total = squares = cubes = 0.0
    for unit in range(np.uint32(start), np.uint32(ends[stratum])):
        if own[unit] > 0 and not math.isnan(left_out[unit]):
            units, total = units + 1, total + left_out[unit]
    mean = total / max(units, 1.0)
    for unit in range(np.uint32(start), np.uint32(ends[stratum])):
        if own[unit] > 0 and not math.isnan(left_out[unit]):
            deviation = mean - left_out[unit]
            squares += deviation * deviation
            cubes += deviation * deviation * deviation
    moments[row, stratum, 0], moments[row, stratum, 1] = units, squares
    moments[row, stratum, 2] = cubes


def summarise(
    backend: Backend,
    values: Array,
    first: int,
    count: int,
    moments: Array,
    quantile: float,
    bca: bool,
) -> Array:
    """Rows x (observed, standard error, lower limit, upper limit).

    The observed value is column 0 of `values`, and `count` resampled ones start at `first`; those
    that are NaN do not count. `quantile` is the normal one of the upper limit, such as 1.96.
    """
    xp = backend.xp
    summary = xp.empty((len(values), 4))
    kept = xp.empty((1 if backend.width > 1 else len(values), count))  # a CPU reuses one row
    arguments = values, first, moments, quantile, int(bca), kept, summary
    backend.launch(summarise_row, len(values), *arguments, width=1)
    return summary


def summarise_row(
    item: int,
    values: Any,
    first: int,
    moments: Any,
    quantile: float,
    bca: int,
    kept: Any,
    summary: Any,
) -> None:
    """Percentile limits, or with `bca` Efron's bias-corrected and accelerated ones."""
    observed, row = values[item, 0], values[item][first : first + kept.shape[1]]
    count = count_around(row, len(row), np.inf, np.inf)[0]
    summary[item, 0] = observed
    summary[item, 1] = summary[item, 2] = summary[item, 3] = np.nan
    if count < 2 or math.isnan(observed):
        return
    total, squares = _sums_about(row, observed)
    summary[item, 1] = error = math.sqrt(max(squares - total * total / count, 0.0) / (count - 1))
    bias = acceleration = 0.0
    if bca:
        below, at_most = count_around(row, len(row), observed - ROUNDING, observed + ROUNDING)
        twice = below + at_most
        bias = _normal_quantile(max(1, min(2 * count - 1, twice)) / (2 * count))
        squares = cubes = 0.0
        for stratum in range(moments.shape[1]):
            shrink = 1 - 1 / max(moments[item, stratum, 0], 1.0)
            squares += moments[item, stratum, 1] * shrink * shrink
            cubes += moments[item, stratum, 2] * shrink * shrink * shrink
        if squares > ROUNDING * ROUNDING:
            acceleration = cubes / (6 * squares * math.sqrt(squares))
    for side in range(2):
        shifted = bias + (2 * side - 1) * quantile
        z = bias + shifted / max(1 - acceleration * shifted, ROUNDING)
        place = _normal_share(z) * (count - 1)
        rank = min(int(place), count - 2)
        guess = observed + total / count + GUESS_INSIDE * z * error
        lower, upper = neighbours(row, rank, guess, kept[item % len(kept)])
        summary[item, 2 + side] = lower + (place - rank) * (upper - lower)


@helper
def _sums_about(row: Any, centre: Any) -> Any:
    """Of the deviations and their squares, without NaN. The order is the same on every device."""
    totals, squares = local_array(CHAINS, np.float64), local_array(CHAINS, np.float64)
    for chain in range(CHAINS):
        totals[chain] = squares[chain] = 0.0
    for start in range(0, len(row), CHAINS):
        for chain in range(min(CHAINS, len(row) - start)):
            deviation = row[np.uint64(start + chain)] - centre
            deviation = 0.0 if math.isnan(deviation) else deviation
            totals[chain] += deviation
            squares[chain] += deviation * deviation
    for chain in range(1, CHAINS):
        totals[0], squares[0] = totals[0] + totals[chain], squares[0] + squares[chain]
    return totals[0], squares[0]


@helper
def _normal_share(z: Any) -> Any:
    return 0.5 * math.erfc(-z / math.sqrt(2.0))


@helper
def _normal_quantile(share: Any) -> Any:
    """Newton's method, which from the inflection point converges without overshooting."""
    z, step = 0.0, 1.0
    while abs(step) > 1e-8:
        step = (share - _normal_share(z)) * math.sqrt(2 * math.pi) * math.exp(0.5 * z * z)
        z += step
    return z
