"""Exact gains of cuts.

A node's residuals are whole numbers that sum to zero, small enough for float64 to add without
rounding. With `total` the node's weight, a cut that has `weight` and summed residual `excess`
on one side gains excess^2 / (weight (total - weight)). So a partition has one gain, to the last
bit, whichever feature, order or device produced it, and ties are real ties.
"""

import math
from typing import Any

import numpy as np

from gpuomics.backend.items import TEAM, helper, member, team_read, team_sync
from gpuomics.kernels.team.together import own_part, team_argmax, team_running_sum, team_sum

NO_CUT = -1.0
SLACK = 1 - 1e-12
"""Keeps a rounded comparison from hiding a cut."""
LARGE_NODE = 2**14


@helper
def nearest_whole(value: Any) -> Any:
    """Round below 2^51, as a float on every device: the sum has no bits left for a fraction."""
    return (value + 1.5 * 2.0**52) - 1.5 * 2.0**52


@helper
def fixed_point_scale(spread: Any, total: Any) -> Any:
    """The largest power of two that keeps every sum of residuals exact."""
    return math.ldexp(1.0, min(52 - math.frexp(spread * total * total)[1], 1000))


@helper
def fill_column(column: Any, members: Any, weight: Any, y: Any, total: Any, scale: Any) -> Any:
    """Write each member's weight and residual. Returns the sum of the residuals' sizes.

    Targets are rounded to multiples of `total`, which makes their mean a whole number too. That
    would leave a large node too few digits. There, the first member takes what is left over.
    """
    lowest, grain = y[members[0]], total if total < LARGE_NODE else 1.0
    grains_per_unit, grains = scale * (total / grain), np.int64(0)
    for place in own_part(0, len(members)):
        sample = members[place]
        level = nearest_whole((y[sample] - lowest) * grains_per_unit)
        column[sample, 0], column[sample, 1] = weight[sample], level
        grains += np.int64(weight[sample]) * np.int64(level)
    summed = team_sum(grains) * grain
    mean, sizes = np.float64(math.floor(summed / total)), np.int64(0)
    for place in own_part(0, len(members)):
        sample = members[place]
        column[sample, 1] = residual = column[sample, 0] * (grain * column[sample, 1] - mean)
        sizes += np.int64(abs(residual))
    left_over = summed - mean * total
    if member() == 0:
        column[members[0], 1] -= left_over
    team_sync()
    return team_sum(sizes) + left_over


@helper
def cut_gain(weight: Any, excess: Any, total: Any) -> Any:
    return excess * excess / (weight * (total - weight))


@helper
def ideal_cut(column: Any, members: Any, total: Any) -> tuple[Any, Any]:
    """The gain of cutting on the target itself, which no feature beats, and its smaller side."""
    passed_weight = passed_excess = 0.0
    best, best_left = NO_CUT, 0
    for first in range(0, len(members) - 1, TEAM):
        left = first + member() + 1
        present = TEAM == 1 or left < len(members)
        sample = members[np.uint64(left - 1 if present else 0)]
        weight = passed_weight + team_running_sum(column[sample, 0])
        excess = passed_excess + team_running_sum(column[sample, 1])
        gain = cut_gain(weight, excess, total) if present else NO_CUT
        best_left = left if gain > best else best_left
        best = gain if gain > best else best
        passed_weight, passed_excess = team_read(weight, TEAM - 1), team_read(excess, TEAM - 1)
    best, best_left = team_argmax(best, best_left)
    return best, min(best_left, len(members) - best_left)
