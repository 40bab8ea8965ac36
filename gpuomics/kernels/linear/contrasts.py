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
BLOCK = 16  # features whose sums lie side by side


class Design(NamedTuple):
    """Rows of a sparse design matrix, whose columns are the covariates and then the classes."""

    starts: Array  # of each sample's entries, and the end of the last
    columns: Array  # ascending within a sample
    entries: Array
    n_covariates: int
    n_classes: int


class Fits(NamedTuple):
    """Per problem and feature. Comparisons are in the order (0, 1), (0, 2), ..., (1, 2), ..."""

    difference: Array  # comparisons x features: second class minus first; NaN if not estimable
    unscaled_error: Array  # its standard error at unit variance
    squares: Array  # the residual sum of squares
    df: Array


def fit_contrasts(backend: Backend, values: Array, design: Design, weights: Array) -> Fits:
    """Fit samples x features `values`, in which NaN is missing, for each row of `weights`."""
    xp, (problems, count) = backend.xp, (len(weights), values.shape[1])
    shapes = (problems, design.n_classes * (design.n_classes - 1) // 2, count), (problems, count)
    fits = Fits(*(xp.empty(shape) for shape in shapes for _ in range(2)))
    size, blocks = design.n_covariates + design.n_classes + 1, problems * -(-count // BLOCK)
    most = min(blocks, max(1, SCRATCH_BYTES // (8 * BLOCK * size * (size + 1))))
    scratch = xp.empty((most, size + 1, size, BLOCK))
    for start in range(0, blocks, most):
        lanes = BLOCK * min(most, blocks - start)
        scratch.fill(0)
        arguments = start, values, design, weights, scratch
        backend.launch(sum_products, lanes // min(BLOCK, backend.width), *arguments, width=BLOCK)
        backend.launch(fit_feature, lanes, start, design, scratch, fits, width=1)
    return fits


@helper
def _locate(lane: Any, start: Any, features: Any) -> Any:
    """The problem and feature of a lane, counted from block `start` of all problems' blocks."""
    padded = (features + BLOCK - 1) // BLOCK * BLOCK
    return (start * BLOCK + lane) // padded, (start * BLOCK + lane) % padded


def sum_products(
    item: int, start: int, values: Any, design: Design, all_weights: Any, scratch: Any
) -> None:
    """The cross products of the design's columns and the response, for `WIDTH` features.

    The summed weight goes to the end of an extra row.
    """
    sums, offset = scratch[item * WIDTH // BLOCK], item * WIDTH % BLOCK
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


def fit_feature(item: int, start: int, design: Design, scratch: Any, fits: Fits) -> None:
    """Eliminate the covariates from the normal equations, and sweep the classes.

    The extra row keeps each column's squared length, and later zero for the redundant ones.
    """
    problem, feature = _locate(item, start, fits.df.shape[1])
    if feature >= fits.df.shape[1]:
        return
    sums, first = scratch[item // BLOCK, :, :, item % BLOCK], design.n_covariates
    response = first + design.n_classes
    lengths = sums[response + 1]
    df, total = lengths[response], sums[response, response]
    for pivot in range(response):
        lengths[pivot] = sums[pivot, pivot]

    for pivot in range(first):
        if sums[pivot, pivot] > SINGULAR * lengths[pivot]:
            df -= 1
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
