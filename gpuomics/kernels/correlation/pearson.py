"""Weighted Pearson correlations, as matrix products."""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper

TILE = 64
"""Genes per product. BLAS results change with a product's shape, so it is fixed."""
LANES = 32
"""Weightings come in multiples of this."""
LEAST_PAIRS = 3
CANCELLED = 1e-4
"""A variance below this share of its sum of squares has lost digits, and is computed again."""


def pearson(backend: Backend, x: Array, y: Array, weights: Array) -> Array:
    """Genes x weightings, from genes x samples and samples x weightings.

    `x` and `y` are NaN in the same places. NaN if a side is constant or has under three values.
    """
    xp, (genes, samples) = backend.xp, x.shape
    known = ~xp.isnan(x)
    complete = bool(known.all())
    pairs = xp.maximum(known.sum(axis=1, keepdims=True), 1)
    terms = xp.zeros((-(-genes // TILE) * TILE, 5, samples))
    for place, side in enumerate((x, y)):
        side = side if complete else xp.where(known, side, 0.0)
        centred = side - side.sum(axis=1, keepdims=True) / pairs
        terms[:genes, place] = centred = centred if complete else centred * known
        terms[:genes, place + 2] = centred * centred
    terms[:, 4] = terms[:, 0] * terms[:, 1]
    sums = (terms.reshape(-1, 5 * TILE, samples) @ weights).reshape(len(terms), 5, -1)
    totals = known[: 1 if complete else genes].astype(np.float64) @ weights  # whole, so exact
    r = xp.empty((genes, weights.shape[1]))
    width = min(LANES, backend.width)
    backend.launch(pearson_of_sums, r.size // width, sums, totals, x, y, weights, r, width=width)
    return r


def pearson_of_sums(
    item: int, sums: Any, totals: Any, x: Any, y: Any, weights: Any, r: Any
) -> None:
    """One gene's correlations under `WIDTH` weightings."""
    blocks = r.shape[1] // WIDTH
    gene, first = np.uint64(item // blocks), np.uint64(item % blocks * WIDTH)
    row = np.uint64(min(item // blocks, len(totals) - 1))
    doubtful = 0
    for lane in range(WIDTH):
        at = first + np.uint64(lane)
        total, sum_x, sum_y = totals[row, at], sums[gene, 0, at], sums[gene, 1, at]
        squares_x, squares_y = total * sums[gene, 2, at], total * sums[gene, 3, at]
        spread_x, spread_y = squares_x - sum_x * sum_x, squares_y - sum_y * sum_y
        sound = (spread_x > CANCELLED * squares_x) & (spread_y > CANCELLED * squares_y)
        sound &= total >= LEAST_PAIRS
        norm = math.sqrt(spread_x * spread_y if sound else 1.0)
        value = (total * sums[gene, 4, at] - sum_x * sum_y) / norm
        r[gene, at] = max(-1.0, min(1.0, value)) if sound else np.nan
        doubtful += not sound
    if doubtful:
        for lane in range(WIDTH):
            at = first + np.uint64(lane)
            if math.isnan(r[gene, at]) and totals[row, at] >= LEAST_PAIRS:
                r[gene, at] = _running_pearson(x[gene], y[gene], weights, at)


@helper
def _running_pearson(x: Any, y: Any, weights: Any, column: Any) -> Any:
    """Welford's updates, which cancel nothing and leave a constant's spread exactly zero."""
    total = mean_x = mean_y = spread_x = spread_y = product = origin_x = origin_y = 0.0
    for sample in range(len(x)):
        weight = weights[sample, column]
        if weight > 0 and not math.isnan(x[sample]):
            if total == 0:
                origin_x, origin_y = x[sample], y[sample]
            step_x, step_y = x[sample] - origin_x - mean_x, y[sample] - origin_y - mean_y
            share = weight / (total + weight)
            spread_x += total * share * step_x * step_x
            spread_y += total * share * step_y * step_y
            product += total * share * step_x * step_y
            mean_x, mean_y, total = mean_x + share * step_x, mean_y + share * step_y, total + weight
    norm = math.sqrt(spread_x * spread_y)
    return max(-1.0, min(1.0, product / norm)) if norm > 0 else np.nan
