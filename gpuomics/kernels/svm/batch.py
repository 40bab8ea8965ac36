"""Fit a batch of linear SVMs in the dual, each on its own samples."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import team_item
from gpuomics.kernels.svm import dual
from gpuomics.kernels.svm.dual import Duals, solve_gram
from gpuomics.kernels.svm.vectors import add_scaled

LOSSES = ("hinge", "squared_hinge")
STACK_BYTES, LARGEST_STACK = 2**26, 64
"""Limits on the problems whose Gram matrices a GPU computes in one product."""


class Solution(NamedTuple):
    """A row per problem."""

    weights: Array
    intercept: Array
    beta: Array  # each sample's dual coefficient times its label
    fitted: Array  # each sample's decision value, less the intercept; meaningless without a cost
    converged: Array


def fit(
    backend: Backend, x: Array, y: Array, cost: Array, loss: str, free_intercept: bool
) -> Solution:
    """Minimise w'w / 2 + sum(cost * loss) for each of `x`, problems x samples x features.

    The intercept is free, as in libsvm, or else 0. A constant feature gives liblinear's.
    """
    xp = backend.xp
    problems, samples, features = x.shape
    # The squared hinge is a hard margin on a Gram matrix with a heavier diagonal.
    squared = loss == "squared_hinge"
    bound = xp.where(cost > 0, np.inf, 0.0) if squared else cost
    diagonal, each = 0.5 * squared / xp.where(cost > 0, cost, np.inf), xp.arange(samples)
    duals = dual.allocate(backend, y, bound, free_intercept)
    _multiply_stacks(backend, x, duals.gram[:, :, :samples])
    duals.gram[:, each, each] += diagonal
    weights, x = xp.zeros((problems, features)), xp.ascontiguousarray(x)
    backend.launch(dual_problem, problems, duals, dual.TOLERANCE, x, weights)
    beta = duals.beta[:, :samples]
    fitted = duals.fitted[:, :samples] - diagonal * beta
    return Solution(weights, duals.intercept, beta, fitted, duals.failures == 0)


def _multiply_stacks(backend: Backend, x: Array, grams: Array) -> None:
    """A GPU's rounding may depend on the size of a stack, so that size is always the same."""
    xp, (problems, samples, features) = backend.xp, x.shape
    fitting = STACK_BYTES // (8 * samples * (samples + 2 * features))
    size = 1 if xp is np else min(max(fitting, 1), LARGEST_STACK)
    for start in range(0, problems, size):
        stack = x[start : start + size]
        if len(stack) < size:
            stack = xp.concatenate([stack, xp.zeros((size - len(stack), samples, features))])
        grams[start : start + size] = (stack @ stack.transpose(0, 2, 1))[: problems - start]


@team_item
def dual_problem(problem: int, duals: Duals, tolerance: float, x: Any, weights: Any) -> None:
    """Solve one problem, and sum its samples into its weights."""
    solve_gram(duals, problem, tolerance, False)
    own, beta = weights[problem], duals.beta[problem]
    for sample in range(duals.size[problem]):
        if beta[sample] != 0:
            add_scaled(own, beta[sample], x[problem, sample], 0, len(own))
