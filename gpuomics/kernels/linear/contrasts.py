"""Least squares per feature, for differences between classes given covariates."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array

SINGULAR = 1e-9
"""A column is redundant once the others leave less than this share of its squared length."""
EXACT_FIT = 1e-13
SCRATCH_BYTES = 2**25
TILE = 16  # features whose sums lie side by side


class Design(NamedTuple):
    """Rows of a sparse design matrix, whose columns are the covariates and then the classes."""

    starts: Array  # of each sample's entries, and the end of the last
    columns: Array  # ascending within a sample
    entries: Array
    n_covariates: int
    n_classes: int


class RowBlocks(NamedTuple):
    """Runs of rows that share a random effect, such as the samples of one patient."""

    starts: Array  # of each block's rows, and the end of the last
    column_starts: Array  # the same for `columns`
    columns: Array  # those of the design in which a block has an entry, ascending


class Fits(NamedTuple):
    """Per problem and feature. Comparisons are in the order (0, 1), (0, 2), ..., (1, 2), ..."""

    difference: Array  # comparisons x features: second class minus first; NaN if not estimable
    unscaled_error: Array  # its standard error at unit variance
    squares: Array  # the residual sum of squares
    df: Array
    log_determinant: Array  # of the covariance and of the normal equations, for REML


def fit_contrasts(
    backend: Backend,
    values: Array,
    design: Design,
    weights: Array,
    blocks: RowBlocks | None = None,
    ratios: Array = None,
) -> Fits:
    """Fit samples x features `values`, in which NaN is missing, for each row of `weights`.

    With `blocks`, `ratios` (problems x features) is the variance between blocks over that within
    them. An infinite one gives each block a mean of its own, so that only differences within
    blocks count. Minus infinity does the opposite: only the blocks' means are fitted.
    """
    xp, (problems, count) = backend.xp, (len(weights), values.shape[1])
    compared = (problems, design.n_classes * (design.n_classes - 1) // 2, count)
    fits = Fits(*map(xp.zeros, [compared] * 2 + [(problems, count)] * 3))
    size, tiles = design.n_covariates + design.n_classes + 1, problems * -(-count // TILE)
    most = min(tiles, max(1, SCRATCH_BYTES // (8 * TILE * size * (size + 2))))
    scratch = xp.empty((most, size + 2, size, TILE))
    for start in range(0, tiles, most):
        lanes = TILE * min(most, tiles - start)
        scratch.fill(0)
        arguments = start, values, design, weights, scratch
        backend.launch(sum_products, lanes // min(TILE, backend.width), *arguments, width=TILE)
        if blocks is not None:
            backend.launch(subtract_blocks, lanes, *arguments, blocks, ratios, fits, width=1)
        backend.launch(fit_feature, lanes, start, design, scratch, fits, width=1)
    return fits


@helper
def _locate(lane: Any, start: Any, features: Any) -> Any:
    """The problem and feature of a lane, counted from tile `start` of all problems' tiles."""
    padded = (features + TILE - 1) // TILE * TILE
    return (start * TILE + lane) // padded, (start * TILE + lane) % padded


def sum_products(
    item: int, start: int, values: Any, design: Design, all_weights: Any, scratch: Any
) -> None:
    """The cross products of the design's columns and the response, for `WIDTH` features.

    The summed weight goes to the end of an extra row.
    """
    sums, offset = scratch[item * WIDTH // TILE], item * WIDTH % TILE
    problem, first = _locate(item * WIDTH, start, values.shape[1])
    weights, response = all_weights[problem], sums.shape[1] - 1
    weight, value = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    count, total = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    origin = local_array(WIDTH, np.float64)  # the first value, so that a constant's sums are zero
    for lane in range(WIDTH):
        count[lane] = total[lane] = origin[lane] = value[lane] = 0.0
    for sample in range(len(weights)):
        if weights[sample] == 0:
            continue
        for lane in range(min(WIDTH, values.shape[1] - first)):
            value[lane] = values[sample, np.uint64(first + lane)]
        for lane in range(WIDTH):
            known = not math.isnan(value[lane])
            origin[lane] = value[lane] if known & (count[lane] == 0) else origin[lane]
            weight[lane] = weights[sample] if known else 0.0
            value[lane] = value[lane] - origin[lane] if known else 0.0
            count[lane] += weight[lane]
            total[lane] += weight[lane] * value[lane] * value[lane]
        for one in range(design.starts[sample], design.starts[sample + 1]):
            row, entry = sums[design.columns[one]], design.entries[one]
            for lane in range(WIDTH):
                row[response, np.uint64(offset + lane)] += weight[lane] * entry * value[lane]
            for other in range(one, design.starts[sample + 1]):
                cells, factor = row[design.columns[other]], design.entries[other]
                for lane in range(WIDTH):
                    cells[np.uint64(offset + lane)] += weight[lane] * entry * factor
    for lane in range(WIDTH):
        sums[response, response, np.uint64(offset + lane)] = total[lane]
        sums[response + 1, response, np.uint64(offset + lane)] = count[lane]


def subtract_blocks(
    item: int,
    start: int,
    values: Any,
    design: Design,
    all_weights: Any,
    scratch: Any,
    blocks: RowBlocks,
    ratios: Any,
    fits: Fits,
) -> None:
    """Turn one feature's cross products into those of generalised least squares.

    A block of m rows has the inverse covariance I - J / (m + 1 / ratio), where J is all ones. So
    it takes away a share of the products of its own sums, which are kept in a second extra row.
    """
    problem, feature = _locate(item, start, values.shape[1])
    if feature >= values.shape[1]:
        return
    sums, weights = scratch[item // TILE, :, :, item % TILE], all_weights[problem]
    response, ratio = design.n_covariates + design.n_classes, ratios[problem, feature]
    lengths, totals = sums[response + 1], sums[response + 2]
    for pivot in range(response):
        lengths[pivot] = sums[pivot, pivot]
    squares, origin, log_determinant = sums[response, response], np.nan, 0.0
    if ratio == -math.inf:
        lengths[response] = 0.0
        for row in range(response + 1):
            for column in range(row, response + 1):
                sums[row, column] = 0.0
    for block in range(len(blocks.starts) - 1):
        size = total = 0.0
        for sample in range(blocks.starts[block], blocks.starts[block + 1]):
            weight, value = weights[sample], values[sample, feature]
            if weight != 0 and not math.isnan(value):
                origin = value if math.isnan(origin) else origin
                size, total = size + weight, total + weight * (value - origin)
                for one in range(design.starts[sample], design.starts[sample + 1]):
                    totals[design.columns[one]] += weight * design.entries[one]
        if size == 0:
            continue
        if ratio == -math.inf:
            share = -1 / (size * size)  # which adds the products of the block's means
            lengths[response] += 1
        elif ratio == math.inf:
            share = 1 / size
            lengths[response] -= 1  # the block's mean costs a degree of freedom
        else:
            share = ratio / (1 + size * ratio)
            log_determinant += math.log(1 + size * ratio)
        sums[response, response] -= share * total * total
        last = blocks.column_starts[block + 1]
        for one in range(blocks.column_starts[block], last):
            row = blocks.columns[one]
            sums[row, response] -= share * totals[row] * total
            for other in range(one, last):
                column = blocks.columns[other]
                sums[row, column] -= share * totals[row] * totals[column]
            totals[row] = 0.0
    if sums[response, response] <= EXACT_FIT * squares:  # only rounding errors are left
        for row in range(response + 1):
            sums[row, response] = 0.0
    fits.log_determinant[problem, feature] = log_determinant


def fit_feature(item: int, start: int, design: Design, scratch: Any, fits: Fits) -> None:
    """Eliminate the covariates from the normal equations, and sweep the classes.

    The extra row keeps each column's squared length, and later zero for the redundant ones.
    """
    problem, feature = _locate(item, start, fits.df.shape[1])
    if feature >= fits.df.shape[1]:
        return
    sums, first = scratch[item // TILE, :, :, item % TILE], design.n_covariates
    response = first + design.n_classes
    lengths = sums[response + 1]
    df, total = lengths[response], sums[response, response]
    log_determinant = 0.0
    for pivot in range(response):
        lengths[pivot] = max(lengths[pivot], sums[pivot, pivot])  # as before `subtract_blocks`

    for pivot in range(first):
        if sums[pivot, pivot] > SINGULAR * lengths[pivot]:
            df -= 1
            log_determinant += math.log(sums[pivot, pivot])
            for row in range(pivot + 1, response + 1):
                if sums[pivot, row] != 0:  # batches and patients mostly do not overlap
                    factor = sums[pivot, row] / sums[pivot, pivot]
                    for column in range(row, response + 1):
                        sums[row, column] -= factor * sums[pivot, column]
    for row in range(first, response + 1):
        for column in range(first, row):
            sums[row, column] = sums[column, row]
    for pivot in range(first, response):
        if sums[pivot, pivot] <= SINGULAR * lengths[pivot]:
            lengths[pivot] = 0.0
            continue
        df -= 1
        log_determinant += math.log(sums[pivot, pivot])
        inverse, sums[pivot, pivot] = 1 / sums[pivot, pivot], 1.0
        for column in range(first, response + 1):
            sums[pivot, column] *= inverse
        for row in range(first, response + 1):
            factor = sums[row, pivot]
            if row != pivot and factor != 0:
                sums[row, pivot] = 0.0
                for column in range(first, response + 1):
                    sums[row, column] -= factor * sums[pivot, column]
    residual = sums[response, response]
    fits.squares[problem, feature] = residual if residual > EXACT_FIT * total else 0.0
    fits.df[problem, feature] = df
    fits.log_determinant[problem, feature] += log_determinant

    # A redundant class's row becomes zero, as in a generalised inverse, and its column a vector
    # of the null space. A difference is estimable if it is orthogonal to all of those.
    for row in range(first, response):
        if lengths[row] == 0:
            for column in range(first, response + 1):
                sums[row, column] = -1.0 if column == row else 0.0
    comparison = 0
    for a in range(first, response):
        for b in range(a + 1, response):
            variance = 0.0
            for column in range(first, response):
                gap = sums[b, column] - sums[a, column]
                if lengths[column] > 0:
                    variance += gap if column == b else -gap if column == a else 0.0
                elif abs(gap) > 1e-6:
                    variance = np.nan
            at, difference = (problem, comparison, feature), sums[b, response] - sums[a, response]
            fits.difference[at] = difference if variance > 0 else np.nan
            fits.unscaled_error[at] = math.sqrt(variance) if variance > 0 else np.nan
            comparison += 1
