"""Exact gains of cuts.

A node's residuals are whole numbers that sum to zero, small enough for float64 to add without
rounding. With `total` the node's weight, a cut that has `weight` and summed residual `excess`
on one side gains excess^2 / (weight (total - weight)). So a partition has one gain, to the last
bit, whichever feature, order or device produced it, and ties are real ties.
"""

import math
from typing import Any

from gpuomics.backend.items import helper

NO_CUT = -1.0


@helper
def nearest_whole(value: Any) -> Any:
    """Round below 2^51, as a float on every device: the sum has no bits left for a fraction."""
    return (value + 1.5 * 2.0**52) - 1.5 * 2.0**52


@helper
def fixed_point_scale(spread: Any, total: Any) -> Any:
    """The largest power of two that keeps every sum of residuals exact."""
    return 2.0 ** min(52 - math.frexp(spread * total * total)[1], 1000)


@helper
def fill_column(column: Any, members: Any, weight: Any, y: Any, total: Any, scale: Any) -> None:
    """Write each member's weight and residual."""
    lowest, summed = y[members[0]], 0.0
    for sample in members:
        level = nearest_whole((y[sample] - lowest) * scale)
        column[0, sample], column[1, sample] = weight[sample], level
        summed += weight[sample] * level
    for sample in members:
        column[1, sample] = weight[sample] * (total * column[1, sample] - summed)


@helper
def cut_gain(weight: Any, excess: Any, total: Any) -> Any:
    return excess * excess / (weight * (total - weight))


@helper
def ideal_cut(column: Any, members: Any, total: Any) -> tuple[Any, Any]:
    """The gain of cutting on the target itself, which no feature beats, and its smaller side."""
    weight = excess = 0.0
    best, smaller = NO_CUT, 0
    for left in range(1, len(members)):
        weight += column[0, members[left - 1]]
        excess += column[1, members[left - 1]]
        gain = cut_gain(weight, excess, total)
        if gain > best:
            best, smaller = gain, min(left, len(members) - left)
    return best, smaller
