"""Fit a batch of linear SVMs in the dual, each on its own samples."""

from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.svm import dual
from gpuomics.kernels.svm.dual import Duals, solve_gram

LOSSES = ("hinge", "squared_hinge")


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
    problems, samples, _ = x.shape
    # The squared hinge is a hard margin on a Gram matrix with a heavier diagonal.
    squared = loss == "squared_hinge"
    bound = xp.where(cost > 0, np.inf, 0.0) if squared else cost
    diagonal, each = 0.5 * squared / xp.where(cost > 0, cost, np.inf), xp.arange(samples)
    duals = dual.allocate(backend, y, bound, free_intercept)
    for problem in range(problems):  # a batched product might round by the batch's size
        own = x[problem]
        duals.gram[problem, :, :samples] = own @ own.T
    duals.gram[:, each, each] += diagonal
    backend.launch(dual_problem, problems, duals, dual.TOLERANCE)
    beta = duals.beta[:, :samples]
    weights = xp.stack([beta[problem] @ x[problem] for problem in range(problems)])
    fitted = duals.fitted[:, :samples] - diagonal * beta
    return Solution(weights, duals.intercept, beta, fitted, duals.failures == 0)


def dual_problem(problem: int, duals: Duals, tolerance: float) -> None:
    """Solve one problem."""
    solve_gram(duals, problem, tolerance)
