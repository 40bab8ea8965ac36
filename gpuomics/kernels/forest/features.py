"""Sorting the features once, for every tree of every forest."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import helper

BIN_BITS = 7
BINS = 2**BIN_BITS
SORTED_CELLS = 2**20


class Features(NamedTuple):
    """The feature matrix and its sort orders, a row per feature.

    No cut falls between equal values, so a search can skip the commonest value, which in single
    cells is nearly all of them. A feature's `route` does that in two legs: it rises from the lowest
    value to just below the commonest, and then falls from the highest to just above it.
    """

    values: Array
    rank: Array  # for each sample, how many samples have a lower value
    route: Array  # the samples of both legs, and then those with the commonest value
    leg_ends: Array  # the places in `route` where the two legs end
    can_cut: Array  # by place in `route`: whether another value comes next
    bin: Array  # for each sample; equal values share a bin
    mixed: Array  # a bit for each bin that holds different values; see `mark_mixed`


def sample_type(n_samples: int) -> type:
    """The smallest type for sample numbers and ranks: searches are quicker with fewer bytes."""
    return np.uint16 if n_samples < 2**16 else np.uint32


def sorted_bytes(n_features: int, n_samples: int) -> int:
    """What `sort_features` adds to the values."""
    return n_features * (n_samples * (2 * np.dtype(sample_type(n_samples)).itemsize + 2) + 40)


def sort_features(backend: Backend, values: Array) -> Features:
    """`values` is features x samples."""
    xp = backend.xp
    n_features, n_samples = values.shape
    features = Features(
        values=values,
        rank=xp.empty(values.shape, sample_type(n_samples)),
        route=xp.empty(values.shape, sample_type(n_samples)),
        leg_ends=xp.empty((n_features, 2), np.uint32),
        can_cut=xp.zeros(values.shape, np.bool_),
        bin=xp.empty(values.shape, np.uint8),
        mixed=xp.zeros((n_features, 2 * BINS // 32), np.uint32),
    )
    step = max(1, SORTED_CELLS // n_samples)
    for start in range(0, n_features, step):
        features.route[start : start + step] = xp.argsort(values[start : start + step], axis=1)
    # A few samples at either end can make a large gain, so the bins are narrowest there.
    angles = np.arccos(1 - (2 * np.arange(n_samples) + 1) / n_samples)
    bin_of_place = xp.asarray((angles * (BINS / np.pi)).astype(np.uint8))
    backend.launch(rank_feature, n_features, features, bin_of_place)
    return features


def rank_feature(feature: int, features: Features, bin_of_place: Any) -> None:
    """Fill in one feature's rows, given its samples by rising value in `route`."""
    values, route = features.values[feature], features.route[feature]
    rank, bins, mixed = features.rank[feature], features.bin[feature], features.mixed[feature]
    can_cut = features.can_cut[feature]
    start = commonest = most = 0
    previous_bin = marked_bin = np.int64(-1)
    while start < len(route):
        value, end = values[route[np.uint64(start)]], start + 1
        while end < len(route) and values[route[np.uint64(end)]] == value:
            end += 1
        own_bin = np.int64(bin_of_place[np.uint64((start + end - 1) >> 1)])
        rank[route[np.uint64(start)]], bins[route[np.uint64(start)]] = start, own_bin
        for place in range(np.uint64(start + 1), np.uint64(end)):
            rank[route[place]], bins[route[place]] = start, own_bin
        if start > 0 and own_bin != marked_bin:
            mark_mixed(mixed, previous_bin, own_bin)
            marked_bin = own_bin if own_bin == previous_bin else marked_bin
        if end - start >= most:
            commonest, most = start, end - start
        start, previous_bin = end, own_bin
    features.leg_ends[feature, 0], features.leg_ends[feature, 1] = commonest, len(route) - most
    for step in range((len(route) - commonest) >> 1):
        low, high = np.uint64(commonest + step), np.uint64(len(route) - 1 - step)
        route[low], route[high] = route[high], route[low]
    for before in range(len(route) - most):
        can_cut[before] = rank[route[before]] != rank[route[before + 1]]


@helper
def mark_mixed(mixed: Any, one_bin: Any, other_bin: Any) -> None:
    """Mark the bins that hold both of two different values.

    Small nodes merge neighbouring bins. Among `count` merged bins, bin b has bit `count + b`.
    """
    one, other = BINS + one_bin, BINS + other_bin
    while one != other:
        one, other = one >> 1, other >> 1
    while one > 0 and (np.int64(mixed[np.uint64(one >> 5)]) >> (one & 31)) & 1 == 0:
        mixed[np.uint64(one >> 5)] = np.int64(mixed[np.uint64(one >> 5)]) | (1 << (one & 31))
        one >>= 1


@helper
def value_of_rank(features: Features, feature: Any, rank: Any) -> Any:
    """The value that has this rank."""
    turn, place = np.int64(features.leg_ends[feature, 0]), np.int64(rank)
    if place >= turn:
        place = turn + features.route.shape[1] - 1 - place
    return features.values[feature, features.route[feature, place]]
