"""The search of extra trees (Geurts et al., 2006): each drawn feature offers one random cut.

A split's threshold ends up halfway between the two values that the cut parts, as in other trees.
"""

from typing import Any

import numpy as np

from gpuomics.backend.items import TEAM, helper, local_array, member
from gpuomics.kernels.draws import draw, shuffle
from gpuomics.kernels.forest.arrays import NO_RANK, Cut, Draws, OpenNode
from gpuomics.kernels.forest.cuts import NO_CUT, cut_gain
from gpuomics.kernels.forest.features import Features, value_of_rank
from gpuomics.kernels.forest.search import best_of_team


@helper
def search_at_random(features: Features, node: OpenNode, draws: Draws) -> Cut:
    """As `search_drawn`."""
    drawn = local_array(1, np.int32)
    best, tried = Cut(NO_CUT, 0, 0, 0), 0
    while tried < draws.budget or (best.gain == NO_CUT and tried < draws.candidates):
        turn = tried + member()
        tried = min(tried + TEAM, draws.budget) if tried < draws.budget else tried + 1
        if turn < tried:
            shuffle(drawn, 1, turn, draws.key, np.int32(draws.candidates))
            feature = np.uint32(drawn[0] + (drawn[0] >= draws.barred))
            share = np.float64(draw(~draws.key, turn) >> np.uint64(11)) * 2.0**-53
            gain, rank = _cut_at(features, feature, share, node)
            if gain > best.gain:
                best = Cut(gain, turn, np.int64(feature), rank)
        best = best_of_team(best)
    return best


@helper
def _cut_at(features: Features, feature: Any, share: Any, node: OpenNode) -> tuple[Any, Any]:
    """The gain and rank of the cut `share` of the way from the least value to the greatest."""
    rank, column, commonest = features.rank[feature], node.column, features.leg_ends[feature, 0]
    samples = node.members
    if features.leg_ends[feature, 1] < len(samples):
        samples = features.route[feature, : features.leg_ends[feature, 1]]
    low, high, seen = np.int64(NO_RANK), np.int64(0), np.int64(0)
    for place in range(len(samples)):
        own, is_member = np.int64(rank[samples[place]]), np.int64(column[samples[place], 0] > 0)
        low, high = min(low, own | (is_member - 1) & NO_RANK), max(high, own * is_member)
        seen += is_member
    if seen < len(node.members):
        low, high = min(low, np.int64(commonest)), max(high, np.int64(commonest))
    if low == high:
        return NO_CUT, high

    least, greatest = value_of_rank(features, feature, low), value_of_rank(features, feature, high)
    threshold = max(least * (1 - share) + greatest * share, least)
    while low + 1 < high:  # `high` becomes the lowest rank above the threshold
        middle = (low + high) >> 1
        value = value_of_rank(features, feature, middle)
        low, high = (low, middle) if value > threshold or value == greatest else (middle, high)

    # Either side gives the gain. The one without the commonest value lies wholly in `samples`.
    weight = excess = 0.0
    count = 0
    for place in range(len(samples)):
        counts = np.int64((rank[samples[place]] < high) != (commonest < high))
        weight += counts * column[samples[place], 0]
        excess += counts * column[samples[place], 1]
        count += counts * (column[samples[place], 0] > 0)
    allowed = node.leaf <= count <= len(node.members) - node.leaf
    return cut_gain(weight, excess, node.total) if allowed else NO_CUT, high
