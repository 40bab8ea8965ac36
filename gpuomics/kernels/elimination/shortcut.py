"""Follow an SVM's solution through the loss of one feature, without factorising anew.

Most steps leave the same samples on the margin. The inverse of their Gram matrix then changes by
one outer product, and gives the new solution. That is only a guess, which `is_optimal` checks.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import helper
from gpuomics.kernels.svm.dual import LOWER, UPPER, Duals
from gpuomics.kernels.svm.vectors import add_scaled, combine, dot, padded_zeros

SINGULAR = 1e-6  # a relative pivot, below which an inverse is given up


class Inverses(NamedTuple):
    """A row per problem. All zeros are a valid start."""

    matrix: Array  # of the margin's Gram matrix plus `shift`; zero for other samples
    inside: Array  # which samples it has
    shift: Array  # a constant that keeps it regular and changes no solution; NaN once given up
    picks: Array  # scratch
    vectors: Array


def new_inverses(backend: Backend, problems: int, members: int) -> Inverses:
    """Of margins without samples."""
    xp = backend.xp
    return Inverses(
        matrix=padded_zeros(backend, problems, members, members),
        inside=xp.zeros((problems, members), bool),
        shift=xp.zeros(problems),
        picks=xp.zeros((problems, members), np.int32),
        vectors=padded_zeros(backend, problems, 3, members),
    )


@helper
def guess_without(inverses: Inverses, duals: Duals, problem: Any, feature: Any) -> Any:
    """Before the Gram matrix loses `feature`, move `beta` along. Returns whether it could."""
    matrix, inside, size = inverses.matrix[problem], inverses.inside[problem], duals.size[problem]
    beta, bounds, vectors = duals.beta[problem], duals.numbers[problem], inverses.vectors[problem]
    given, solved, ones = vectors[0], vectors[1], vectors[2]
    # The margin's changes since the last step, and then the feature, are an outer product each.
    for turn in range(size + 1):
        if math.isnan(inverses.shift[problem]):
            return False
        joins = turn < size and bounds[LOWER, turn] < beta[turn] < bounds[UPPER, turn]
        if turn < size and joins == inside[turn]:
            continue
        if joins and inverses.shift[problem] == 0:
            inverses.shift[problem] = duals.gram[problem, turn, turn]
        for sample in range(size):
            if joins:
                given[sample] = duals.gram[problem, turn, sample] + inverses.shift[problem]
            else:
                given[sample] = feature[sample] if turn == size else 1.0 * (sample == turn)
        _multiply(solved, inverses, problem, given, size)
        scale = given[turn] if joins else 1.0 if turn == size else 0.0
        pivot = scale - dot(given, solved, size)
        if scale > 0 and pivot <= SINGULAR * scale:
            inverses.shift[problem] = np.nan
            return False
        if joins:
            solved[turn], inside[turn] = -1.0, True
        for sample in range(size):
            if inside[sample]:
                add_scaled(matrix[sample], solved[sample] / pivot, solved, 0, len(solved))
        if turn < size and not joins:
            inside[turn] = False
            for sample in range(size):
                matrix[turn, sample] = matrix[sample, turn] = 0.0

    weight = dot(given, beta, size) / pivot
    for sample in range(size):
        given[sample] = 1.0
    _multiply(ones, inverses, problem, given, size)
    level = dot(given, solved, size) / dot(given, ones, size)  # which keeps the sum of beta at 0
    within = True
    for sample in range(size):
        solved[sample] = beta[sample] + weight * (solved[sample] - level * ones[sample])
        within &= (bounds[LOWER, sample] <= solved[sample]) & (
            solved[sample] <= bounds[UPPER, sample]
        )
    for sample in range(size if within else 0):
        beta[sample] = solved[sample]
    return within


@helper
def is_optimal(inverses: Inverses, duals: Duals, problem: Any, tolerance: Any) -> Any:
    """The solver's own test, on the Gram matrix itself."""
    beta, bounds, size = duals.beta[problem], duals.numbers[problem], duals.size[problem]
    fitted, picks = duals.fitted[problem], inverses.picks[problem]
    combine(fitted, duals.gram[problem], _start(fitted, picks, size), beta, size, size)
    highest, lowest = -math.inf, math.inf
    for sample in range(size):
        residual = duals.y[problem, sample] - fitted[sample]
        highest = max(highest, residual if beta[sample] < bounds[UPPER, sample] else -math.inf)
        lowest = min(lowest, residual if beta[sample] > bounds[LOWER, sample] else math.inf)
    return highest - lowest <= tolerance


@helper
def _multiply(out: Any, inverses: Inverses, problem: Any, vector: Any, size: Any) -> None:
    picks = _start(out, inverses.picks[problem], size)
    combine(out, inverses.matrix[problem], picks, vector, size, size)


@helper
def _start(out: Any, picks: Any, size: Any) -> Any:
    for sample in range(size):
        out[sample], picks[sample] = 0.0, sample
    return picks
