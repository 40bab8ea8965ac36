"""Exact gains of cuts.

A node's residuals are whole numbers that sum to zero, small enough for float64 to add without
rounding. With `total` the node's weight, a cut that has `weight` and summed residual `excess`
on one side gains excess^2 / (weight (total - weight)). So a partition has one gain, to the last
bit, whichever feature, order or device produced it, and ties are real ties.
"""

import math
from typing import Any

import numpy as np

from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.forest.arrays import Features

NO_CUT = -1.0
SLOTS = 192
"""The largest node that `sort_by_counting` takes."""
TOGETHER = 4
"""Members counted in one pass. With fewer, LLVM vectorises across members, ten times slower."""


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
        column[sample, 0], column[sample, 1] = weight[sample], level
        summed += weight[sample] * level
    for sample in members:
        column[sample, 1] = weight[sample] * (total * column[sample, 1] - summed)


@helper
def cut_gain(weight: Any, excess: Any, total: Any) -> Any:
    return excess * excess / (weight * (total - weight))


@helper
def ideal_cut(column: Any, members: Any, total: Any) -> tuple[Any, Any]:
    """The gain of cutting on the target itself, which no feature beats, and its smaller side."""
    weight = excess = 0.0
    best, smaller = NO_CUT, 0
    for left in range(1, len(members)):
        weight += column[members[left - 1], 0]
        excess += column[members[left - 1], 1]
        gain = cut_gain(weight, excess, total)
        if gain > best:
            best, smaller = gain, min(left, len(members) - left)
    return best, smaller


@helper
def walk_feature(
    features: Features, feature: Any, column: Any, size: Any, total: Any, leaf: Any, bar: Any
) -> tuple[Any, Any]:
    """One feature's best cut, as (gain, rank); `NO_CUT` if none reaches the gain `bar`.

    It follows the shared sort order past every sample, in the node or not.
    """
    order, rank = features.order[feature], features.rank[feature]
    best, cut = NO_CUT, 0
    screen = bar * (1 - 1e-12)  # spares the division at almost every step
    weight = excess = 0.0
    left = 0
    for place in range(len(order)):
        sample = order[np.uint32(place)]
        if excess * excess > screen * (weight * (total - weight)) and rank[sample] == place:
            gain = cut_gain(weight, excess, total)
            if gain > best and gain >= bar and leaf <= left <= size - leaf:
                best, cut, screen = gain, place, gain
        weight += column[sample, 0]
        excess += column[sample, 1]
        left += column[sample, 0] > 0
    return best, cut


@helper
def sort_by_counting(
    features: Features,
    drawn: Any,
    count: Any,
    column: Any,
    members: Any,
    total: Any,
    leaf: Any,
    gains: Any,
    lefts: Any,
) -> None:
    """For a small node, the best gain of `count` drawn features, a lane each, and its left size.

    A member's slot is the number of members with a lower value. Counting that takes no branch,
    and equal values share a slot, so no cut can fall between them.
    """
    ranks = local_array((SLOTS, WIDTH), np.uint16)
    slot_weight = local_array((SLOTS, WIDTH), np.float64)
    slot_excess = local_array((SLOTS, WIDTH), np.float64)
    slots = local_array((TOGETHER, WIDTH), np.uint16)
    weight = local_array(WIDTH, np.float64)
    excess = local_array(WIDTH, np.float64)
    size = len(members)

    for lane in range(count):
        rank = features.rank[np.uint32(drawn[lane])]
        for member in range(size):
            ranks[member, lane] = rank[members[member]]
    for member in range(size):
        for lane in range(WIDTH):
            slot_weight[member, lane] = slot_excess[member, lane] = 0.0
    for first in range(0, size, TOGETHER):
        for member in range(TOGETHER):
            for lane in range(WIDTH):
                slots[member, lane] = 0
        for other in range(size):
            for lane in range(WIDTH):
                for member in range(TOGETHER):
                    lower = ranks[other, lane] < ranks[np.uint32(first + member), lane]
                    slots[member, lane] += np.uint16(lower)
        for member in range(min(TOGETHER, size - first)):
            sample = members[first + member]
            own_weight, own_excess = column[sample, 0], column[sample, 1]
            for lane in range(count):
                slot_weight[slots[member, lane], lane] += own_weight
                slot_excess[slots[member, lane], lane] += own_excess

    for lane in range(WIDTH):
        weight[lane] = excess[lane] = 0.0
        gains[lane], lefts[lane] = NO_CUT, 0
    for left in range(size - leaf + 1):
        for lane in range(WIDTH):
            gain = cut_gain(weight[lane], excess[lane], total)
            better = (left >= leaf) & (slot_weight[left, lane] > 0) & (gain > gains[lane])
            gains[lane] = gain if better else gains[lane]
            lefts[lane] = left if better else lefts[lane]
            weight[lane] += slot_weight[left, lane]
            excess[lane] += slot_excess[left, lane]


@helper
def rank_of_cut(rank: Any, members: Any, left: Any) -> Any:
    """The rank below which exactly `left` members lie, by bisection."""
    low, high = 0, len(rank)
    while True:
        middle = (low + high) // 2
        count = 0
        for sample in members:
            count += rank[sample] < middle
        if count == left:
            return middle
        if count < left:
            low = middle + 1
        else:
            high = middle
