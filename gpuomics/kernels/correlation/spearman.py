"""Weighted Spearman correlations, ranked anew under each weighting without sorting again.

Along the sorted order, a run of ties with weight `tied` that follows weight `before` has the mean
rank `before + (tied + 1) / 2`. Here ranks are `2 * before + tied`, so every sum is a whole number.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, local_array
from gpuomics.kernels.correlation.pearson import LANES, LEAST_PAIRS

THREADS_PER_GENE = 32
"""On a GPU. Each needs scratch space for a rank per sample."""


class Sorted(NamedTuple):
    """Genes x places."""

    sample: Array
    ends_tie: Array


def spearman(backend: Backend, x: Array, y: Array, weights: Array) -> Array:
    """As `pearson`. Weights are whole numbers: how often each sample was drawn."""
    xp, (genes, samples) = backend.xp, x.shape
    width = min(LANES, backend.width)
    pairs = (~xp.isnan(x)).sum(axis=1).astype(np.int64)
    items = 1 if width > 1 else genes * THREADS_PER_GENE
    ranks = backend.aligned_zeros(samples * items * width, np.float64).reshape(samples, -1)
    r = xp.empty((genes, weights.shape[1]))
    by_x, by_y = _sort(xp, x), _sort(xp, y)
    backend.launch(rank_and_correlate, items, by_x, by_y, pairs, weights, ranks, r, width=width)
    return r


def _sort(xp: Any, values: Array) -> Sorted:
    order = xp.argsort(values, axis=1)  # NaN goes last; the order of ties changes no sum
    ordered = xp.take_along_axis(values, order, axis=1)
    ends_tie = xp.ones(values.shape, np.bool_)
    ends_tie[:, :-1] = ordered[:, :-1] != ordered[:, 1:]
    return Sorted(order.astype(np.uint32), ends_tie)


def rank_and_correlate(
    item: int, by_x: Sorted, by_y: Sorted, pairs: Any, weights: Any, ranks: Any, r: Any
) -> None:
    """Items take turns at the blocks of `WIDTH` weightings, each in its own columns of `ranks`."""
    before, tied = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    rank, tied_x = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    squares_x, squares_y = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    products = local_array(WIDTH, np.float64)
    blocks, own = r.shape[1] // WIDTH, np.uint64(item * WIDTH)
    for task in range(item, len(r) * blocks, ranks.shape[1] // WIDTH):
        gene, first = np.uint64(task // blocks), np.uint64(task % blocks * WIDTH)
        for lane in range(WIDTH):
            before[lane] = tied[lane] = tied_x[lane] = 0.0
            squares_x[lane] = squares_y[lane] = products[lane] = 0.0
        start = 0
        for place in range(pairs[gene]):
            sample = by_x.sample[gene, place]
            for lane in range(WIDTH):
                tied[lane] += weights[sample, first + np.uint64(lane)]
            if by_x.ends_tie[gene, place]:
                for lane in range(WIDTH):
                    rank[lane] = before[lane] + before[lane] + tied[lane]
                    squares_x[lane] += tied[lane] * rank[lane] * rank[lane]
                    before[lane] += tied[lane]
                    tied[lane] = 0.0
                while start <= place:
                    member = by_x.sample[gene, start]
                    for lane in range(WIDTH):
                        ranks[member, own + np.uint64(lane)] = rank[lane]
                    start += 1
        for lane in range(WIDTH):
            before[lane] = 0.0
        for place in range(pairs[gene]):
            sample = by_y.sample[gene, place]
            for lane in range(WIDTH):
                weight = weights[sample, first + np.uint64(lane)]
                tied[lane] += weight
                tied_x[lane] += weight * ranks[sample, own + np.uint64(lane)]
            if by_y.ends_tie[gene, place]:
                for lane in range(WIDTH):
                    rank_y = before[lane] + before[lane] + tied[lane]
                    squares_y[lane] += tied[lane] * rank_y * rank_y
                    products[lane] += tied_x[lane] * rank_y
                    before[lane] += tied[lane]
                    tied[lane] = tied_x[lane] = 0.0
        for lane in range(WIDTH):
            centre = before[lane] * before[lane] * before[lane]
            spread = (squares_x[lane] - centre) * (squares_y[lane] - centre)
            sound = (spread > 0) & (before[lane] >= LEAST_PAIRS)
            value = (products[lane] - centre) / math.sqrt(spread if sound else 1.0)
            r[gene, first + np.uint64(lane)] = value if sound else np.nan
