"""The exact search of several features for a small node, whatever the size of the cohort."""

from typing import Any

import numpy as np

from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.forest.arrays import Features
from gpuomics.kernels.forest.cuts import NO_CUT, cut_gain

SLOTS = 192
"""The largest node that `sort_by_counting` takes."""
TOGETHER = 4
"""Members counted in one pass. With fewer, LLVM vectorises across members, ten times slower."""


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
            own_weight, own_excess = column[0, sample], column[1, sample]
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
