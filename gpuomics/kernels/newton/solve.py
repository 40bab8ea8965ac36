"""Solve a batch, with one team for each problem."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import member, team_item, team_sync
from gpuomics.kernels.newton.algebra import (
    differentiate,
    factorise,
    project,
    substitute,
    update_hessian,
)
from gpuomics.kernels.newton.space import (
    DIRECTION,
    PANEL,
    PIVOTS,
    PULL,
    SLOPE,
    WEIGHTS,
    Space,
    padded_shape,
    panels,
)
from gpuomics.kernels.newton.steps import assess, best_length, move, move_anchors, start_cold
from gpuomics.kernels.svm.vectors import dot
from gpuomics.kernels.team.together import own_part

TOLERANCE = {"squared_hinge": 1e-6, "hinge": 1e-8}
"""The duality gap, which bounds the objective's distance from its minimum, relative to it."""
MOST_STEPS = 500
NEARLY_FULL = 0.9
SHARPEST = 1e5  # beyond it, the rounding of a slack would show in its pull


class Matrices(NamedTuple):
    """What the solver needs besides a `Space`. The first two are in panels."""

    hessian: Array
    factor: Array
    counting: Array  # 0, 1, 2, ...
    converged: Array


def bytes_per_problem(features: int) -> int:
    """The working memory of `solve`."""
    return 16 * padded_shape(0, features)[1] ** 2


def solve(backend: Backend, space: Space, features: int, loss: str) -> Array:
    """Fill in the weights and slacks, from a cold start. Returns which problems converged."""
    xp, problems, columns = backend.xp, len(space.x), space.per_feature.shape[2]
    matrices = Matrices(
        hessian=panels(backend, problems, columns, columns),
        factor=panels(backend, problems, columns, columns),
        counting=xp.arange(features, dtype=np.int32),
        converged=xp.zeros(problems, np.bool_),
    )
    rules = features, loss == "hinge", TOLERANCE[loss], MOST_STEPS
    backend.launch(newton_problem, problems, space, matrices, *rules, width=PANEL)
    return matrices.converged


@team_item
def newton_problem(
    problem: int,
    space: Space,
    matrices: Matrices,
    features: int,
    hinge: bool,
    tolerance: float,
    most_steps: int,
) -> None:
    """Take Newton steps until the duality gap is small."""
    x, size, rows = space.x[problem], np.int64(space.sizes[problem]), space.per_sample[problem]
    columns, picks = space.per_feature[problem], space.picks[problem]
    hessian, factor = matrices.hessian[problem], matrices.factor[problem]
    weights, direction, pivots = columns[WEIGHTS], columns[DIRECTION], columns[PIVOTS]
    cap, sharpness = (1.0, 0.5) if hinge else (math.inf, 2.0)
    start_cold(rows, weights, direction)
    for _ in range(most_steps):
        loss, excess, changed = assess(rows, picks, size, sharpness, cap)
        differentiate(direction, x, rows[PULL], weights, size, features)
        gap = 0.5 * dot(direction, direction, features)
        enough = tolerance * (loss + 0.5 * dot(weights, weights, features))
        if not gap + excess > enough:
            if member() == 0:
                matrices.converged[problem] = math.isfinite(gap + excess)
            break
        update_hessian(hessian, x, rows, picks, changed, features)
        beside: Any = hessian[features // PANEL]
        for row in own_part(0, features):
            beside[row, features % PANEL] = direction[row] / sharpness
        team_sync()
        factorise(factor, pivots, hessian, 1.0 / sharpness, matrices.counting, features)
        substitute(direction, factor, pivots, features)
        project(rows[SLOPE], x, direction, size)
        length = best_length(rows, size, weights, direction, features, sharpness, cap)
        move(rows, size, weights, direction, features, length)
        if hinge and (length > NEARLY_FULL or gap < 0.5 * enough):
            move_anchors(rows, size, sharpness)
            sharpness = min(2.0 * sharpness, SHARPEST)
