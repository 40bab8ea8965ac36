"""The arrays of a batch. Matrices are cut into panels of `PANEL` columns, each contiguous."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper

PANEL = 32
"""A warp, and the width to launch with."""

# Rows of `per_sample`, `per_feature`, `per_problem` and `counts`.
COST, SLACK, SLOPE, ANCHOR, PULL, CURVATURE, CHANGE = range(7)
WEIGHTS, DIRECTION, PIVOTS = range(3)
SHARPNESS, LOSS, EXCESS = range(3)  # the excess is the duality gap where the gradient is 0
SIZE, CHANGED, SETTLED = range(3)
RUNNING, CONVERGED, FAILED = range(3)


class Space(NamedTuple):
    """The caller fills `x`, `per_sample[:, COST]` and `counts[:, SIZE]`, the rows in use.

    `x` must be 0 beyond its features, and both must be 0 from `SIZE` up to a multiple of 4.
    """

    x: Array  # problems x panels x samples x PANEL
    per_sample: Array
    per_feature: Array
    per_problem: Array
    counts: Array
    status: Array
    picks: Array  # the rows whose curvature changed


def padded_shape(samples: int, features: int) -> tuple[int, int]:
    """Rows and columns. The Hessian's column after the features holds the gradient."""
    return -(-samples // 4) * 4, (features // PANEL + 1) * PANEL


def allocate(backend: Backend, problems: int, samples: int, features: int) -> Space:
    """Zeros. An intercept's constant counts as a feature."""
    xp, (rows, columns) = backend.xp, padded_shape(samples, features)
    return Space(
        x=panels(backend, problems, rows, columns),
        per_sample=xp.zeros((problems, 7, rows), np.float64),
        per_feature=backend.aligned_zeros(problems * 3 * columns, np.float64).reshape(
            problems, 3, columns
        ),
        per_problem=xp.zeros((problems, 3), np.float64),
        counts=xp.zeros((problems, 3), np.int32),
        status=xp.zeros(problems, np.int32),
        picks=xp.zeros((problems, rows), np.int32),
    )


def panels(backend: Backend, problems: int, rows: int, columns: int) -> Array:
    """A matrix of zeros per problem."""
    zeros = backend.aligned_zeros(problems * rows * columns, np.float64)
    return zeros.reshape(problems, columns // PANEL, rows, PANEL)


def bytes_per_problem(samples: int, features: int) -> int:
    """What `allocate` takes."""
    rows, columns = padded_shape(samples, features)
    return 8 * (rows + 3) * (columns + 8)


def column_items(backend: Backend, features: int) -> int:
    """How many work items share a problem's features and the column after them."""
    return features // min(PANEL, backend.width) + 1


@helper
def own_columns(item: Any, features: Any) -> Any:
    """One of `column_items`: its problem, first column, and that column's panel and offset."""
    each = np.uint32(features // WIDTH + 1)
    problem = np.uint32(np.uint32(item) // each)
    start = np.uint64(np.uint32(np.uint32(item) - problem * each) * np.uint32(WIDTH))
    return problem, start, start // np.uint64(PANEL), start % np.uint64(PANEL)
