"""The exact search of one feature, along the sort order that all nodes share."""

from typing import Any

import numpy as np

from gpuomics.backend.items import helper, local_array
from gpuomics.kernels.forest.arrays import Features
from gpuomics.kernels.forest.cuts import NO_CUT, cut_gain

BINS = 64
SLACK = 1 - 1e-12
"""Keeps a rounded comparison from hiding a cut."""


@helper
def bin_shift(n_samples: Any) -> Any:
    """log2 of the ranks in a bin. Narrow bins are quick to walk, and wide ones are few."""
    shift = 8 if n_samples <= 2**8 else 4
    while 2 << 2 * shift < n_samples or BINS << shift < n_samples:
        shift += 1
    return shift


@helper
def walk_feature(
    features: Features, feature: Any, column: Any, members: Any, total: Any, leaf: Any, bar: Any
) -> tuple[Any, Any]:
    """One feature's best cut, as (gain, rank); `NO_CUT` if none reaches the gain `bar`.

    The members are summed in bins of rank. That gives the gains between bins and bounds those
    inside them, so that the shared sort order is followed through a few bins only.
    """
    bins = local_array((BINS, 4), np.float64)  # weight, excess, its magnitude, members
    order, rank = features.order[feature], features.rank[feature]
    shift, most = bin_shift(len(order)), len(members) - leaf
    count = ((len(order) - 1) >> shift) + 1
    for at in range(count):
        bins[at, 0] = bins[at, 1] = bins[at, 2] = bins[at, 3] = 0.0
    for sample in members if count > 1 else members[:0]:
        own, residual = np.uint64(rank[sample]) >> np.uint64(shift), column[1, sample]
        bins[own, 0] += column[0, sample]
        bins[own, 1] += residual
        bins[own, 2] += abs(residual)
        bins[own, 3] += 1.0

    screen = bar * SLACK  # spares the division at almost every step
    weight = excess = left = 0.0
    for at in range(count):
        if excess * excess > max(screen, 0.0) * (weight * (total - weight)):
            screen = cut_gain(weight, excess, total) * SLACK if leaf <= left <= most else screen
        weight, excess, left = weight + bins[at, 0], excess + bins[at, 1], left + bins[at, 3]

    best, cut = NO_CUT, 0
    weight = excess = left = 0.0
    for at in range(count):
        after = weight + bins[at, 0], excess + bins[at, 1], left + bins[at, 3]
        farthest = (abs(excess + after[1]) + bins[at, 2]) / 2
        first, last = max(weight, 1.0), after[0] - 1
        narrowest = min(first * (total - first), last * (total - last))
        if count == 1 or (farthest * farthest > screen * narrowest) & (last >= first):
            start, end = at << shift, min((at + 1) << shift, len(order))
            while start < end and rank[order[start]] < start:  # tied with an earlier bin
                start += 1
            for place in range(start, end):
                sample = order[np.uint32(place)]
                if excess * excess > screen * (weight * (total - weight)) and rank[sample] == place:
                    gain = cut_gain(weight, excess, total)
                    if gain > best and gain >= bar and leaf <= left <= most:
                        best, cut, screen = gain, place, gain * SLACK
                weight += column[0, sample]
                excess += column[1, sample]
                left += column[0, sample] > 0
        weight, excess, left = after
    return best, cut
