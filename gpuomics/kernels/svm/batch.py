"""Fit a batch of linear SVMs, each on its own samples."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.svm import dual, newton
from gpuomics.kernels.svm.dual import Duals, solve_features
from gpuomics.kernels.svm.newton import COST, Space, solve_newton
from gpuomics.kernels.svm.vectors import dot, padded_zeros

LOSSES = ("hinge", "squared_hinge")


class Solution(NamedTuple):
    """A row per problem."""

    weights: Array
    intercept: Array
    beta: Array  # each sample's dual coefficient times its label
    converged: Array


def fit(
    backend: Backend,
    x: Array,
    y: Array,
    cost: Array,
    loss: str = "hinge",
    free_intercept: bool = True,
    start: Solution | None = None,
    tolerance: float = dual.TOLERANCE,
) -> Solution:
    """Minimise w'w / 2 + sum(cost * loss) for each of `x`, problems x samples x features.

    The intercept is free, as in libsvm, or else penalised like a weight, as in liblinear. `start`
    is a solution for the same samples, with any costs; its features may differ too.
    """
    if suits_newton(x.shape[1], x.shape[2], loss, free_intercept):
        return _fit_newton(backend, x, y, cost, start, tolerance)
    return _fit_dual(backend, x, y, cost, loss, free_intercept, start, tolerance)


def suits_newton(samples: int, features: int, loss: str, free_intercept: bool) -> bool:
    """Whether `fit` uses Newton's method."""
    return loss == "squared_hinge" and not free_intercept and features <= 2 * samples


def bytes_per_problem(samples: int, features: int, loss: str, free_intercept: bool) -> int:
    """The working memory of `fit`, besides its arguments."""
    if suits_newton(samples, features, loss, free_intercept):
        return newton.bytes_per_problem(samples, features + 1) + 8 * samples * features
    return dual.bytes_per_problem(samples) + 8 * (features + 1) * (samples + 64)


def _fit_newton(
    backend: Backend, x: Array, y: Array, cost: Array, start: Solution | None, tolerance: float
) -> Solution:
    xp = backend.xp
    problems, samples, features = x.shape
    space = newton.allocate(backend, problems, samples, features + 1)
    space.x[:, :, :features], space.x[:, :, features] = x * y[:, :, None], y
    space.per_sample[:, COST] = cost
    weights = space.per_feature[:, newton.WEIGHTS]
    if start is not None and start.weights.shape[1] == features:
        weights[:, :features], weights[:, features] = start.weights, start.intercept
    converged = solve_space(backend, space, problems, features + 1, tolerance)
    beta = 2 * y * cost * xp.maximum(space.per_sample[:, newton.SLACK], 0)
    return Solution(weights[:, :features].copy(), weights[:, features].copy(), beta, converged)


def solve_space(
    backend: Backend, space: Space, problems: int, features: int, tolerance: float
) -> Array:
    """Run Newton's method on the first `problems` of a filled `space`. Returns which converged."""
    converged = backend.xp.zeros(problems, np.bool_)
    backend.launch(
        newton_problem, problems, space, features, tolerance, converged, width=newton.LANES
    )
    return converged


def newton_problem(item: int, space: Space, features: int, tolerance: float, done: Any) -> None:
    """Solve one problem."""
    samples = space.x.shape[1]
    while samples > 0 and space.per_sample[item, COST, samples - 1] == 0:
        samples -= 1
    done[item] = solve_newton(space, item, samples, features, tolerance)


def _fit_dual(
    backend: Backend,
    x: Array,
    y: Array,
    cost: Array,
    loss: str,
    free_intercept: bool,
    start: Solution | None,
    tolerance: float,
) -> Solution:
    xp = backend.xp
    problems, samples, features = x.shape
    rows = padded_zeros(backend, problems, features + (not free_intercept), samples)
    rows[:, :features, :samples] = x.transpose(0, 2, 1)
    rows[:, features:, :samples] = 1.0
    # The squared hinge is a hard margin on a Gram matrix with a heavier diagonal.
    squared = loss == "squared_hinge"
    bound = xp.where(cost > 0, np.inf, 0.0) if squared else cost
    duals = dual.allocate(backend, y, bound, free_intercept)
    if start is not None:
        duals.beta[:, :samples] = _feasible(xp, start.beta, y, bound, free_intercept)
    if squared:
        diagonal, each = 0.5 / xp.where(cost > 0, cost, np.inf), xp.arange(samples)
        duals.gram[:, each, each] = diagonal
        duals.fitted[:, :samples] = diagonal * duals.beta[:, :samples]
    weights = xp.zeros(rows.shape[:2], np.float64)
    backend.launch(dual_problem, problems, duals, rows, tolerance, weights)
    intercept = duals.intercept if free_intercept else weights[:, features]
    return Solution(weights[:, :features], intercept, duals.beta[:, :samples], duals.failures == 0)


def dual_problem(item: int, duals: Duals, x: Any, tolerance: float, weights: Any) -> None:
    """Solve one problem."""
    solve_features(duals, item, x[item], x.shape[1], tolerance)
    for feature in range(x.shape[1]):
        weights[item, feature] = dot(x[item, feature], duals.beta[item], duals.size[item])


def _feasible(xp: Any, beta: Array, y: Array, bound: Array, balanced: bool) -> Array:
    """`beta` within its bounds, and with the heavier class scaled down if it must sum to 0."""
    alpha = xp.minimum(xp.maximum(y * beta, 0.0), bound)
    if balanced:
        positive, negative = ((alpha * side).sum(axis=1, keepdims=True) for side in (y > 0, y < 0))
        own, lighter = xp.where(y > 0, positive, negative), xp.minimum(positive, negative)
        heavier = own > lighter * (1 + 1e-12)
        alpha = alpha * xp.where(heavier, lighter / xp.where(heavier, own, 1.0), 1.0)
    return y * alpha
