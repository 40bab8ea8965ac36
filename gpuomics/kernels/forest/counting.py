"""The exact search of several features for a few members, a feature in each lane.

A member's slot is the number of members with a lower value. Counting that takes no branch, and
equal values share a slot, so no cut can fall between them.
"""

from typing import Any

import numpy as np

from gpuomics.backend.items import WIDTH, helper, local_array, prefetch
from gpuomics.kernels.forest.arrays import NO_RANK, OpenNode, Room
from gpuomics.kernels.forest.cuts import NO_CUT, cut_gain
from gpuomics.kernels.forest.features import Features

FEW = 32
"""The most members that `search_few` takes."""
_BLOCK = 4
"""Members are compared in blocks, which stay in registers."""


@helper
def search_few(
    features: Features, queue: Any, count: Any, few: Any, node: OpenNode, before: Any, room: Room
) -> Any:
    """For the first `count` features of `queue[0]`, find the best cut just below one of `few`.

    `before` is the weight, excess and number of the node's members with lower values than these.
    Leaves each gain in `room.gains`, and returns the three sums with `few` added. Meanwhile, it
    fetches the ranks of the features in `queue[1]`.
    """
    ranks, slots, slot_sums, column = room.ranks, room.slots, room.slot_sums, node.column
    weight = local_array(WIDTH, np.float64)
    excess = local_array(WIDTH, np.float64)
    size = len(few)
    for place in range(size, size + (-size & (_BLOCK - 1))):
        for lane in range(WIDTH):
            ranks[np.uint64(place), lane] = NO_RANK
    for lane in range(min(count, WIDTH)):
        rank = features.rank[queue[0, lane]]
        for place in range(size):
            ranks[place, lane] = rank[few[place]]

    for first in range(np.uint64(0), np.uint64(size), np.uint64(_BLOCK)):
        for own in range(_BLOCK):
            for lane in range(WIDTH):
                slots[first + np.uint64(own), lane] = 0
                slot_sums[0, first + np.uint64(own), lane] = 0.0
                slot_sums[1, first + np.uint64(own), lane] = 0.0
        for others in range(np.uint64(0), np.uint64(size), np.uint64(_BLOCK)):
            for lane in range(WIDTH):
                for own in range(_BLOCK):
                    row = first + np.uint64(own)
                    own_rank, slot = ranks[row, lane], slots[row, lane]
                    for other in range(_BLOCK):
                        is_lower = ranks[others + np.uint64(other), lane] < own_rank
                        slot = np.int32(slot + np.int32(is_lower))
                    slots[row, lane] = slot

    for lane in range(min(count, WIDTH)):
        coming = features.rank[queue[1, lane]]
        for place in range(size):
            sample, own_slot = few[place], np.uint32(slots[place, lane])
            prefetch(coming, sample)
            slot_sums[0, own_slot, lane] += column[sample, 0]
            slot_sums[1, own_slot, lane] += column[sample, 1]

    for lane in range(WIDTH):
        weight[lane], excess[lane] = before[0], before[1]
        room.gains[lane], room.best_slots[lane] = NO_CUT, 0
    for place in range(size):
        allowed = node.leaf <= before[2] + place <= len(node.members) - node.leaf
        for lane in range(WIDTH):
            gain = cut_gain(weight[lane], excess[lane], node.total)
            wins = allowed & (slot_sums[0, place, lane] > 0) & (gain > room.gains[lane])
            room.gains[lane] = gain if wins else room.gains[lane]
            room.best_slots[lane] = place if wins else room.best_slots[lane]
            weight[lane] += slot_sums[0, place, lane]
            excess[lane] += slot_sums[1, place, lane]
    return weight[0], excess[0], before[2] + size


@helper
def cut_of_lane(room: Room, lane: Any, size: Any) -> Any:
    """After `search_few` of `size` members, the lowest rank to the right of a lane's best cut."""
    cut = np.int64(0)
    for place in range(size):
        is_first = room.slots[place, lane] == room.best_slots[lane]
        cut = np.int64(room.ranks[place, lane]) if is_first else cut
    return cut
