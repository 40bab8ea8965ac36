"""Weighted Pearson correlations, as matrix products."""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.correlation.weights import LANES, LEAST_PAIRS, Weights

TILE = 64
"""Genes per product. BLAS results change with a product's shape, so it is fixed."""
MOMENTS = 5
"""x, y, their squares and their product."""
CANCELLED = 1e-4
"""A variance below this share of its sum of squares has lost digits, and is computed again."""


def pearson(backend: Backend, x: Array, y: Array, weights: Weights) -> Array:
    """Genes x weightings, from genes x samples.

    `x` and `y` are NaN in the same places. NaN if a side is constant or has under three values.
    """
    xp, (genes, samples), first = backend.xp, x.shape, weights.n_jackknife
    terms = xp.zeros((-(-genes // TILE) * TILE, MOMENTS, samples))
    backend.launch(centred_terms, genes, x, y, terms, width=1)
    sums = xp.empty((len(terms), MOMENTS, weights.values.shape[1]))
    drawn = weights.values[:, first:]
    if xp is not np:
        drawn = xp.ascontiguousarray(drawn)  # or CuPy would copy it for every tile
    for start in range(0, genes, TILE):  # cuBLAS would round a stack of tiles by its height
        own_terms, own_sums = (
            array[start : start + TILE].reshape(TILE * MOMENTS, -1) for array in (terms, sums)
        )
        xp.matmul(own_terms, drawn, out=own_sums[:, first:])
    if first:
        units = xp.zeros((genes, first, MOMENTS))
        backend.launch(jackknife_sums, genes, terms, weights.left_out_in, units, sums, width=1)
    r, width = xp.empty((genes, sums.shape[2])), min(LANES, backend.width)
    arguments = sums, weights.totals, x, y, weights.values, r
    backend.launch(pearson_of_sums, r.size // width, *arguments, width=width)
    return r


def centred_terms(gene: int, x: Any, y: Any, terms: Any) -> None:
    """What each of a gene's samples adds to the sums. A gap adds nothing."""
    pairs = sum_x = sum_y = 0.0
    for sample in range(np.uint32(x.shape[1])):
        known = not math.isnan(x[gene, sample])
        pairs += 1.0 if known else 0.0
        sum_x += x[gene, sample] if known else 0.0
        sum_y += y[gene, sample] if known else 0.0
    mean_x, mean_y = sum_x / max(pairs, 1.0), sum_y / max(pairs, 1.0)
    for sample in range(np.uint32(x.shape[1])):
        known = not math.isnan(x[gene, sample])
        terms[gene, 0, sample] = a = x[gene, sample] - mean_x if known else 0.0
        terms[gene, 1, sample] = b = y[gene, sample] - mean_y if known else 0.0
        terms[gene, 2, sample], terms[gene, 3, sample], terms[gene, 4, sample] = a * a, b * b, a * b


def jackknife_sums(gene: int, terms: Any, left_out_in: Any, units: Any, sums: Any) -> None:
    """The units before the absent one plus those after it: subtracting an outlier loses digits."""
    before, after = local_array(MOMENTS, np.float64), local_array(MOMENTS, np.float64)
    for sample in range(np.uint32(len(left_out_in))):
        for moment in range(MOMENTS):
            units[gene, left_out_in[sample], moment] += terms[gene, moment, sample]
    for moment in range(MOMENTS):
        before[moment] = after[moment] = 0.0
    for unit in range(np.uint32(units.shape[1])):
        for moment in range(MOMENTS):
            sums[gene, moment, unit] = before[moment]
            before[moment] += units[gene, unit, moment]
    for unit in range(units.shape[1] - 1, -1, -1):
        for moment in range(MOMENTS):
            sums[gene, moment, np.uint32(unit)] += after[moment]
            after[moment] += units[gene, np.uint32(unit), moment]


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
