"""Standard errors and intervals from a statistic's resampled values."""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import helper

ROUNDING = 1e-12


def jackknife(backend: Backend, values: Array, present: Array, ends: Array) -> Array:
    """Rows x strata x (units, sum of squared deviations, sum of cubed ones).

    After its first column, `values` has one per unit left out, and stratum `s` ends at unit
    `ends[s]`. Only the units that are `present` (above zero) count.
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
    units = total = squares = cubes = 0.0
    for unit in range(start, ends[stratum]):
        if present[row, unit] > 0 and not math.isnan(values[row, unit + 1]):
            units, total = units + 1, total + values[row, unit + 1]
    mean = total / max(units, 1.0)
    for unit in range(start, ends[stratum]):
        if present[row, unit] > 0 and not math.isnan(values[row, unit + 1]):
            deviation = mean - values[row, unit + 1]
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
    ordered = backend.xp.ascontiguousarray(
        backend.xp.sort(values[:, first : first + count], axis=1)
    )
    summary = backend.xp.empty((len(values), 4))
    backend.launch(
        summarise_row, len(values), values, ordered, moments, quantile, int(bca), summary, width=1
    )
    return summary


def summarise_row(
    item: int, values: Any, ordered: Any, moments: Any, quantile: float, bca: int, summary: Any
) -> None:
    """Percentile limits, or with `bca` Efron's bias-corrected and accelerated ones."""
    observed, row = values[item, 0], ordered[item]
    count = _count_below(row, np.inf)  # NaN is sorted last
    summary[item, 0] = observed
    summary[item, 1] = summary[item, 2] = summary[item, 3] = np.nan
    if count < 2 or math.isnan(observed):
        return
    total = squares = 0.0
    for place in range(count):
        deviation = row[np.uint32(place)] - observed
        total, squares = total + deviation, squares + deviation * deviation
    summary[item, 1] = math.sqrt(max(squares - total * total / count, 0.0) / (count - 1))
    bias = acceleration = 0.0
    if bca:
        twice = _count_below(row, observed - ROUNDING) + _count_below(row, observed + ROUNDING)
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
        level = _normal_share(bias + shifted / max(1 - acceleration * shifted, ROUNDING))
        below = min(int(level * (count - 1)), count - 2)
        step = level * (count - 1) - below
        summary[item, 2 + side] = row[below] + step * (row[below + 1] - row[below])


@helper
def _count_below(ordered: Any, bound: Any) -> Any:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] < bound:
            low = middle + 1
        else:
            high = middle
    return low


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
