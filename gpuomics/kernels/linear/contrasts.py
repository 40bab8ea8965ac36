"""Least squares per feature, for differences between classes given covariates."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend

SINGULAR = 1e-9
"""A column is redundant once the others leave less than this share of its squared length."""
EXACT_FIT = 1e-13
SCRATCH_BYTES = 2**25


class Design(NamedTuple):
    """Rows of a sparse design matrix, whose columns are the covariates and then the classes."""

    starts: Array  # of each sample's entries, and the end of the last
    columns: Array  # ascending within a sample
    entries: Array
    n_covariates: int
    n_classes: int


class Fits(NamedTuple):
    """Per feature. Comparisons are in the order (0, 1), (0, 2), ..., (1, 2), ..."""

    difference: Array  # features x comparisons: second class minus first; NaN if not estimable
    unscaled_error: Array  # its standard error at unit variance
    squares: Array  # the residual sum of squares
    df: Array


def fit_contrasts(backend: Backend, values: Array, design: Design, weights: Array) -> Fits:
    """Fit features x samples `values`, in which NaN is missing, with a weight per sample."""
    xp, count = backend.xp, len(values)
    shape = (count, design.n_classes * (design.n_classes - 1) // 2)
    fits = Fits(xp.empty(shape), xp.empty(shape), xp.empty(count), xp.empty(count))
    size = design.n_covariates + design.n_classes + 1
    tile = min(count, max(1, SCRATCH_BYTES // (8 * size * (size + 1))))
    scratch = xp.empty((tile, size + 1, size))
    for start in range(0, count, tile):
        backend.launch(
            fit_feature, min(tile, count - start), start, values, design, weights, scratch, fits,
            width=1,
        )  # fmt: skip
    return fits


def fit_feature(
    item: int, start: int, values: Any, design: Design, weights: Any, scratch: Any, fits: Fits
) -> None:
    """Eliminate the covariates from the normal equations, and sweep the classes.

    `sums` holds the cross products of the design's columns and the response. Its extra row keeps
    each column's squared length, and later zero for the columns that turned out redundant.
    """
    feature, sums = start + item, scratch[item]
    first = design.n_covariates
    response = first + design.n_classes
    lengths = sums[response + 1]
    for row in range(response + 1):
        for column in range(response + 1):
            sums[row, column] = 0.0
    df, origin, total = 0.0, 0.0, 0.0
    for sample in range(len(weights)):
        weight, value = weights[sample], values[feature, sample]
        if weight == 0 or math.isnan(value):
            continue
        if df == 0:
            origin = value  # so that a constant's sums are exactly zero
        df += weight
        value -= origin
        total += weight * value * value
        for one in range(design.starts[sample], design.starts[sample + 1]):
            at, weighted = design.columns[one], weight * design.entries[one]
            sums[at, response] += weighted * value
            for other in range(one, design.starts[sample + 1]):
                sums[at, design.columns[other]] += weighted * design.entries[other]
    sums[response, response] = total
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
    fits.squares[feature] = residual if residual > EXACT_FIT * total else 0.0
    fits.df[feature] = df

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
            difference = sums[b, response] - sums[a, response]
            fits.difference[feature, comparison] = difference if variance > 0 else np.nan
            fits.unscaled_error[feature, comparison] = variance**0.5 if variance > 0 else np.nan
            comparison += 1
