"""Spearman's p-value from permutations, for so few pairs that Student's t is too sure."""

import math
from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd

MOST_PAIRS = 12
ORDERS = math.factorial(8)
"""With ties, all orders are tried if there are at most this many, and else as many random ones."""
_PATTERNS_PER_STEP = 32


def permutation_p(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Twice the smaller tail, given the ties. Both are genes x samples, with NaN in one pattern."""
    ranks = [pd.DataFrame(side).rank(axis=1).to_numpy() for side in (x, y)]
    observed, pairs = np.nansum(ranks[0] * ranks[1], axis=1), (~np.isnan(x)).sum(axis=1)
    tail = np.empty(len(x))
    for n in np.unique(pairs).tolist():
        genes = np.flatnonzero(pairs == n)
        first, second = (np.sort(side[genes], axis=1)[:, :n] for side in ranks)
        tied = ((first != np.arange(1, n + 1)) | (second != np.arange(1, n + 1))).any(axis=1)
        tail[genes[~tied]] = _untied_tails(n)[observed[genes[~tied]].astype(int)]
        if tied.any():
            tail[genes[tied]] = _tied_tails(first[tied], second[tied], observed[genes[tied]])
    return np.minimum(1, 2 * tail)


@cache
def _untied_tails(n: int) -> np.ndarray:
    """The smaller tail at each sum of products of ranks, counted over the sets of ranks used."""
    size, used = n * (n + 1) * (2 * n + 1) // 6 + 1, np.arange(2**n)
    taken = (used[:, None] >> np.arange(n) & 1).astype(bool)
    counts = np.zeros((2**n, size), np.int32)  # 12! fits
    counts[0, 0] = 1
    for place in range(n):
        sets = np.flatnonzero(taken.sum(axis=1) == place)
        for rank in range(n):
            before, product = sets[~taken[sets, rank]], (place + 1) * (rank + 1)
            counts[before | 1 << rank, product:] += counts[before, : size - product]
    tails = np.minimum(counts[-1].cumsum(), counts[-1][::-1].cumsum()[::-1])
    return np.asarray(tails / math.factorial(n))


def _tied_tails(first: np.ndarray, second: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Sums of products of ranks are small multiples of a quarter, and so exact in float32."""
    n = first.shape[1]
    drawn = math.factorial(n) > ORDERS
    if drawn:
        orders = np.random.default_rng(0).permuted(np.tile(np.arange(n), (ORDERS, 1)), axis=1)
    else:
        orders = np.array(list(permutations(range(n))))
    matched = (orders.T[:, None] == np.arange(n)[:, None]).reshape(n * n, -1).astype(np.float32)
    products = (first[:, :, None] * second[:, None]).reshape(-1, n * n)
    # Sorted ranks repeat from gene to gene.
    patterns, pattern_of = np.unique(products.astype(np.float32), axis=0, return_inverse=True)
    by_pattern = pd.RangeIndex(len(first)).groupby(pattern_of.ravel())
    extreme = np.empty(len(first))
    for start in range(0, len(patterns), _PATTERNS_PER_STEP):
        sums = np.sort(patterns[start : start + _PATTERNS_PER_STEP] @ matched, axis=1)
        for pattern, null in enumerate(sums, start):
            genes = by_pattern[pattern].to_numpy()
            own = observed[genes].astype(np.float32)
            below, above = null.searchsorted(own, "right"), len(null) - null.searchsorted(own)
            extreme[genes] = np.minimum(below, above)
    return (extreme + drawn) / (len(orders) + drawn)
