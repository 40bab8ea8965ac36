"""Vector arithmetic for work items, `WIDTH` columns at a time, on rows padded with zeros."""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array


def padded_zeros(backend: Backend, *shape: int, multiple: int | None = None) -> Array:
    """Float64 zeros whose last axis is lengthened to a multiple of the backend's width."""
    multiple = multiple or backend.width
    shape = (*shape[:-1], -(-shape[-1] // multiple) * multiple)
    return backend.aligned_zeros(math.prod(shape), np.float64).reshape(shape)


@helper
def combine(out: Any, rows: Any, picks: Any, factors: Any, count: Any, columns: Any) -> None:
    """Add `factors[k] * rows[picks[k]]`, for `k < count`, to the first `columns` of `out`."""
    total = local_array(WIDTH, np.float64)
    for start in range(0, columns, WIDTH):
        for lane in range(WIDTH):
            total[lane] = out[np.uint64(start + lane)]
        for k in range(np.uint64(count)):
            pick, factor = np.uint64(picks[k]), factors[k]
            for lane in range(WIDTH):
                total[lane] += factor * rows[pick, np.uint64(start + lane)]
        for lane in range(WIDTH):
            out[np.uint64(start + lane)] = total[lane]


@helper
def dot(left: Any, right: Any, columns: Any) -> Any:
    """The inner product of two padded rows, of which `columns` are in use."""
    partial = local_array(WIDTH, np.float64)
    for lane in range(WIDTH):
        partial[lane] = 0.0
    for start in range(0, columns, WIDTH):
        for lane in range(WIDTH):
            partial[lane] += left[np.uint64(start + lane)] * right[np.uint64(start + lane)]
    total = 0.0
    for lane in range(WIDTH):
        total += partial[lane]
    return total


@helper
def add_scaled(out: Any, factor: Any, row: Any, start: Any, stop: Any) -> None:
    """`out[start:stop] += factor * row[start:stop]`."""
    for column in range(np.uint64(start), np.uint64(stop)):
        out[column] += factor * row[column]


@helper
def solve_lower(factor: Any, values: Any, size: Any) -> None:
    """Solve U'z = `values` in place. `factor` holds U, with its diagonal inverted."""
    for row in range(size):
        values[row] *= factor[row, row]
        add_scaled(values, -values[row], factor[row], row + 1, size)


@helper
def solve_upper(factor: Any, values: Any, size: Any) -> None:
    """Solve Uz = `values` in place, a column at a time: unlike a sum, that need not wait."""
    for column in range(size - 1, -1, -1):
        at = np.uint64(column)
        solved = values[at] * factor[at, at]
        values[at] = solved
        for row in range(at):
            values[row] -= solved * factor[row, at]
