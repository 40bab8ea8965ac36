"""The arrays of a batch. Matrices are cut into panels of `PANEL` columns, each contiguous."""

from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend

PANEL = 32
"""As many columns as a warp has threads. It is also the width to launch with."""

# Rows of `per_sample` and `per_feature`.
COST, SLACK, SLOPE, ANCHOR, PULL, CURVATURE, CHANGE = range(7)
WEIGHTS, DIRECTION, PIVOTS = range(3)


class Space(NamedTuple):
    """The caller fills `x`, `per_sample[:, COST]` and `sizes`.

    `x` must be finite beyond its features. In the rows from a problem's size up to the next
    multiple of 4, both `x` and the costs must be 0.
    """

    x: Array  # problems x panels x samples x PANEL
    sizes: Array  # the rows in use
    per_sample: Array
    per_feature: Array
    picks: Array  # the rows whose curvature changed


def padded_shape(samples: int, features: int) -> tuple[int, int]:
    """Rows and columns. The Hessian's column after the features holds the gradient."""
    return -(-samples // 4) * 4, (features // PANEL + 1) * PANEL


def allocate(backend: Backend, problems: int, samples: int, features: int) -> Space:
    """Zeros. An intercept's constant counts as a feature."""
    xp, (rows, columns) = backend.xp, padded_shape(samples, features)
    per_feature = backend.aligned_zeros(problems * 3 * columns, np.float64)
    return Space(
        x=panels(backend, problems, rows, columns),
        sizes=xp.zeros(problems, np.int32),
        per_sample=xp.zeros((problems, 7, rows), np.float64),
        per_feature=per_feature.reshape(problems, 3, columns),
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
