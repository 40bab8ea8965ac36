"""Vector arithmetic that a team shares, on rows padded with zeros.

A function that writes ends with a `team_sync`, so that any member may then read its result.
"""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, local_array, routine, team_sync
from gpuomics.kernels.team.together import own_part, own_tiles, team_sum


def padded_zeros(backend: Backend, *shape: int) -> Array:
    """Float64 zeros whose last axis is lengthened to a multiple of the backend's width."""
    shape = (*shape[:-1], -(-shape[-1] // backend.width) * backend.width)
    return backend.aligned_zeros(math.prod(shape), np.float64).reshape(shape)


@routine
def combine(
    out: Any, rows: Any, picks: Any, factors: Any, count: Any, columns: Any, afresh: bool
) -> None:
    """Add `factors[k] * rows[picks[k]]`, for `k < count`, to the first `columns` of `out`.

    With `afresh`, the sum replaces what `out` held.
    """
    total = local_array(WIDTH, np.float64)
    for start in own_tiles(0, columns):
        for lane in range(np.uint64(WIDTH)):
            total[lane] = 0.0 if afresh else out[start + lane]
        for k in range(np.uint64(count)):
            pick, factor = np.uint64(np.uint32(picks[k])), factors[k]
            for lane in range(np.uint64(WIDTH)):
                total[lane] += factor * rows[pick, start + lane]
        for lane in range(np.uint64(WIDTH)):
            out[start + lane] = total[lane]
    team_sync()


@routine
def dot(left: Any, right: Any, columns: Any) -> Any:
    """The inner product of two padded rows, of which `columns` are in use."""
    partial = local_array(WIDTH, np.float64)
    for lane in range(np.uint64(WIDTH)):
        partial[lane] = 0.0
    for start in own_tiles(0, columns):
        for lane in range(np.uint64(WIDTH)):
            partial[lane] += left[start + lane] * right[start + lane]
    total = 0.0
    for lane in range(np.uint64(WIDTH)):
        total += partial[lane]
    team_sync()
    return team_sum(total)


@routine
def add_scaled(out: Any, factor: Any, row: Any, start: Any, stop: Any) -> None:
    """`out[start:stop] += factor * row[start:stop]`."""
    for column in own_part(start, stop):
        out[column] += factor * row[column]
    team_sync()


@routine
def add_outer(matrix: Any, factor: Any, vector: Any, size: Any) -> None:
    """Add `factor` times the outer product of the padded `vector` to `size` rows of `matrix`."""
    own = local_array(WIDTH, np.float64)
    for start in own_tiles(0, size):
        for lane in range(np.uint64(WIDTH)):
            own[lane] = vector[start + lane]
        for row in range(np.uint64(size)):
            scaled = factor * vector[row]
            for lane in range(np.uint64(WIDTH)):
                matrix[row, start + lane] += scaled * own[lane]
    team_sync()
