"""Linear SVMs on growing prefixes, each warm-started from the one before."""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.svm import dual
from gpuomics.kernels.svm.dual import TOLERANCE, Duals, solve_features
from gpuomics.kernels.svm.vectors import dot, padded_zeros

TIE = 1e-7
"""A decision value this near zero is zero, and rounding does not decide its vote."""


class Problems(NamedTuple):
    """Two-class problems, a row each."""

    fold: Array
    rows: Array  # its samples
    y: Array  # +1 or -1 for each of them, and 0 in the padding after them
    stretch: Array  # a factor for each feature


class Machines(NamedTuple):
    """Problems x sizes. The weights apply to features that have not been stretched."""

    weights: Array  # with a last axis of features
    intercept: Array
    failures: Array  # per problem: the sizes that did not converge


def fit_prefixes(
    backend: Backend, x: Array, problems: Problems, sizes: Array, cost: float
) -> Machines:
    """Solve on the first features of `x`, folds x features x samples, for rising `sizes`."""
    xp = backend.xp
    (count, samples), features = problems.rows.shape, x.shape[1]
    duals = dual.allocate(backend, problems.y, cost * abs(problems.y))
    own = padded_zeros(backend, count, features, samples)
    weights = xp.zeros((count, len(sizes), features), np.float64)
    machines = Machines(weights, xp.zeros(weights.shape[:2], np.float64), duals.failures)
    backend.launch(solve_prefixes, count, x, problems, sizes, duals, own, machines)
    return machines


def solve_prefixes(
    item: int, x: Any, problems: Problems, sizes: Any, duals: Duals, own: Any, machines: Machines
) -> None:
    """Gather one problem's samples, and walk through the sizes."""
    values, rows, stretch = own[item], problems.rows[item], problems.stretch[item]
    for feature in range(len(values)):
        source = x[problems.fold[item], feature]
        for place in range(duals.size[item]):
            values[feature, place] = source[np.uint64(rows[place])] * stretch[feature]
    for step in range(len(sizes)):
        solve_features(duals, item, values, sizes[step], TOLERANCE)
        machines.intercept[item, step] = duals.intercept[item]
        for feature in range(sizes[step]):
            weight = dot(values[feature], duals.beta[item], duals.size[item])
            machines.weights[item, step, feature] = weight * stretch[feature]


def bytes_per_problem(samples: int, features: int, sizes: int) -> int:
    """The working memory of `fit_prefixes`."""
    return dual.bytes_per_problem(samples) + 8 * features * (samples + 64 + sizes)


def votes_positive(weights: Array, intercept: Array, x: Array) -> Array:
    """Whether machines vote for the class +1, for `x` of features x samples."""
    return weights @ x + intercept[..., None] > TIE
