"""The exact search of one feature along its route, which all nodes share.

It costs a step for each sample of the cohort that is not at the commonest value. So it suits
features that are mostly zeros, and nodes that hold much of the cohort.
"""

from typing import Any

import numpy as np

from gpuomics.backend.items import helper
from gpuomics.kernels.forest.cuts import NO_CUT, SLACK, cut_gain
from gpuomics.kernels.forest.features import Features

_NOWHERE = 2**32 - 1
_BELOW_ZERO = 1e-200
"""Lets a gain of zero pass a bar of zero."""


@helper
def walk_feature(
    features: Features, feature: Any, column: Any, size: Any, total: Any, leaf: Any, bar: Any
) -> tuple[Any, Any]:
    """The best cut of a node of `size` members, as (gain, rank). The lowest of tied cuts wins.

    The gain is `NO_CUT` if none reaches `bar`.
    """
    route, can_cut = features.route[feature], features.can_cut[feature]
    turn = features.leg_ends[feature, 0]
    best, best_place, start = bar, np.uint32(_NOWHERE), np.uint32(0)
    while start < features.leg_ends[feature, 1]:
        end = turn if start < turn else features.leg_ends[feature, 1]
        first, last = start, end
        if leaf > 1:
            first, last = _leaving_enough(route, start, end, column, size, leaf)
        worth_dividing = best * SLACK - _BELOW_ZERO
        weight = excess = weight_tried = 0.0
        for place in range(np.uint64(start), np.uint64(last)):
            weight += column[route[place], 0]
            excess += column[route[place], 1]
            if (
                can_cut[place]
                and excess * excess > worth_dividing * (weight * (total - weight))
                and weight > weight_tried  # or else no member has passed since
                and place >= first
            ):
                gain, weight_tried = cut_gain(weight, excess, total), weight
                # The second leg falls, so there a later cut is a lower one.
                if gain > best or (gain == best and best_place >= turn):
                    best, best_place = gain, np.uint32(place)
                    worth_dividing = gain * SLACK - _BELOW_ZERO
        start = end
    if best_place == _NOWHERE:
        return NO_CUT, 0
    return best, np.int64(features.rank[feature, route[best_place]]) + (best_place < turn)


@helper
def _leaving_enough(route: Any, start: Any, end: Any, column: Any, size: Any, leaf: Any) -> Any:
    """The range of a leg's places after which both sides have `leaf` members."""
    first, last, passed = start, start, 0
    while last < end:
        passed += column[route[last], 0] > 0
        if passed > size - leaf:
            break
        last = np.uint32(last + 1)
        first = last if passed < leaf else first
    return first, last
