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
    SLACK,
    SLOPE,
    WEIGHTS,
    Space,
    padded_shape,
    panels,
)
from gpuomics.kernels.newton.steps import assess, best_length, move, move_anchors, reset
from gpuomics.kernels.svm.vectors import add_scaled, dot
from gpuomics.kernels.team.together import own_part

TOLERANCE = {"squared_hinge": 1e-6, "hinge": 1e-8}
"""The duality gap, which bounds the objective's distance from its minimum, relative to it."""
FIRST_SHARPNESS = {"squared_hinge": 2.0, "hinge": 0.5}
PATIENCE, MOST_STEPS = 100, 500
NEARLY_FULL = 0.9
SHARPEST = 1e5  # beyond it, the rounding of a slack would show in its pull


class NewtonRules(NamedTuple):
    """What the problems of a batch share."""

    features: int
    hinge: bool  # or else the squared hinge
    tolerance: float
    passable: float  # the tolerance once `PATIENCE` steps have not reached the first
    most_steps: int
    free_intercept: bool = False  # whether the first feature's weight goes unpenalised
    warm: bool = False  # whether to start from the weights and anchors in the `Space`


class NewtonMatrices(NamedTuple):
    """What the solver needs besides a `Space`. The first two are in panels."""

    hessian: Array
    factor: Array
    counting: Array  # 0, 1, 2, ...
    sharpness: Array
    converged: Array


def bytes_per_problem(features: int) -> int:
    """The working memory of `solve`."""
    return 16 * padded_shape(0, features)[1] ** 2


def solve(backend: Backend, space: Space, features: int, loss: str) -> Array:
    """Fill in the weights and slacks, from a cold start. Returns which problems converged."""
    rules = NewtonRules(features, loss == "hinge", TOLERANCE[loss], TOLERANCE[loss], MOST_STEPS)
    return solve_by(backend, space, rules, backend.xp.full(len(space.x), FIRST_SHARPNESS[loss]))


def solve_by(backend: Backend, space: Space, rules: NewtonRules, sharpness: Array) -> Array:
    """As `solve`, with each problem's first `sharpness`."""
    xp, problems, columns = backend.xp, len(space.x), padded_shape(0, rules.features)[1]
    matrices = NewtonMatrices(
        hessian=panels(backend, problems, columns, columns),
        factor=panels(backend, problems, columns, columns),
        counting=xp.arange(rules.features, dtype=np.int32),
        sharpness=sharpness,
        converged=xp.zeros(problems, np.bool_),
    )
    backend.launch(newton_problem, problems, space, matrices, rules, width=PANEL)
    return matrices.converged


@team_item
def newton_problem(
    problem: int, space: Space, matrices: NewtonMatrices, rules: NewtonRules
) -> None:
    """Take Newton steps until the duality gap is small."""
    x, size, rows = space.x[problem], np.int64(space.sizes[problem]), space.per_sample[problem]
    columns, picks, features = space.per_feature[problem], space.picks[problem], rules.features
    hessian, factor = matrices.hessian[problem], matrices.factor[problem]
    weights, direction, pivots = columns[WEIGHTS], columns[DIRECTION], columns[PIVOTS]
    cap, sharpness = (1.0 if rules.hinge else math.inf), matrices.sharpness[problem]
    reset(rows, weights, direction, rules.warm)
    if rules.warm:
        project(rows[SLOPE], x, weights, size, features)
        add_scaled(rows[SLACK], -1.0, rows[SLOPE], 0, size)
    intercept = 0.0
    for step in range(rules.most_steps):
        # A free intercept is penalised only for its latest change, which vanishes in the end.
        if rules.free_intercept and member() == 0:
            intercept, weights[0] = intercept + weights[0], 0.0
        loss, excess, changed = assess(rows, picks, size, sharpness, cap)
        differentiate(direction, x, rows[PULL], weights, size, features)
        gap = 0.5 * dot(direction, direction, features)
        objective = loss + 0.5 * dot(weights, weights, features)
        tolerance = rules.tolerance if step < PATIENCE else rules.passable
        enough = tolerance * (objective + intercept**2)  # one class has an objective of 0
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
        project(rows[SLOPE], x, direction, size, features)
        length = best_length(rows, size, weights, direction, features, sharpness, cap)
        move(rows, size, weights, direction, features, length)
        if rules.hinge and (length > NEARLY_FULL or gap < 0.5 * enough):
            move_anchors(rows, size, sharpness)
            sharpness = min(2.0 * sharpness, SHARPEST)
    if member() == 0:
        weights[0] += intercept
