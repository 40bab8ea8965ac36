"""Each split's own table of features, and sums of its rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, local_array
from gpuomics.kernels.svm.dual import Duals
from gpuomics.kernels.svm.vectors import padded_zeros


class Tables(NamedTuple):
    """Centring changes only the intercept, and keeps the Gram matrix accurate."""

    x: Array  # splits x samples x padded features
    centre: Array  # splits x padded features: what was taken away, unless they are z-scores


def centred(backend: Backend, x: Array, training: Array, columns: Array, scores: bool) -> Tables:
    """`columns` of `x` for each split, less the mean of its `training` samples.

    With `scores` they become z-scores, and missing values zero.
    """
    # An odd number of blocks spreads a block's rows over the cache.
    blocks, count = -(-columns.shape[1] // backend.width) | 1, len(columns)
    own = padded_zeros(backend, count, len(x), blocks * backend.width)
    own[:, :, : columns.shape[1]] = x.take(columns, axis=1).transpose(1, 0, 2)
    tables = Tables(own, backend.xp.zeros((count, own.shape[2])))
    backend.launch(centre_feature, tables.centre.size, training, scores, tables, width=1)
    return tables


def centre_feature(item: int, training: Any, scores: bool, tables: Tables) -> None:
    """Sums are of distances from the first value, so that a constant's are exactly zero."""
    split, feature = item // tables.x.shape[2], item % tables.x.shape[2]
    values = tables.x[split, :, feature]
    count, origin, summed, squares = 0, 0.0, 0.0, 0.0
    for sample in range(len(values)):
        if training[split, sample] and not math.isnan(values[sample]):
            origin = values[sample] if count == 0 else origin
            count, summed = count + 1, summed + (values[sample] - origin)
    mean = origin + summed / max(count, 1)
    for sample in range(len(values)):
        if training[split, sample] and not math.isnan(values[sample]):
            squares += (values[sample] - mean) * (values[sample] - mean)
    factor = 1.0 if not scores else math.sqrt(count / squares) if squares > 0 else 0.0
    for sample in range(len(values)):
        values[sample] = 0.0 if math.isnan(values[sample]) else (values[sample] - mean) * factor
    tables.centre[split, feature] = 0.0 if scores else mean


def weighted_rows(backend: Backend, table: Array, rows: Array, duals: Duals, columns: int) -> Array:
    """Splits x SVMs x columns: each SVM's `rows` of its split's `table`, summed by beta.

    Of features these are the weights, and of a Gram matrix the margins less the intercept.
    """
    sums = padded_zeros(backend, len(rows), columns)
    count = sums.size // backend.width
    backend.launch(sum_rows, count, table, rows, duals.beta, duals.size, sums)
    return sums[:, :columns].reshape(len(table), -1, columns)


def sum_rows(item: int, table: Any, rows: Any, beta: Any, size: Any, sums: Any) -> None:
    """`WIDTH` columns for one SVM."""
    blocks = sums.shape[1] // WIDTH
    problem, start = item // blocks, np.uint64(item % blocks * WIDTH)
    own, total = table[problem // (len(rows) // len(table))], local_array(WIDTH, np.float64)
    for lane in range(WIDTH):
        total[lane] = 0.0
    for member in range(size[problem]):
        factor, row = beta[problem, member], np.uint64(rows[problem, member])
        for lane in range(WIDTH):
            total[lane] += factor * own[row, start + np.uint64(lane)]
    for lane in range(WIDTH):
        sums[problem, start + np.uint64(lane)] = total[lane]
