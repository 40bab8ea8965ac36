"""Follow an SVM's solution through the loss of one feature, without factorising anew.

Most steps leave the same samples on the margin. The inverse of their Gram matrix then changes by
one outer product, and gives the new solution. That is only a guess, which the solver checks.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import member, routine, team_sync
from gpuomics.kernels.svm.dual import LOWER, UPPER, Duals
from gpuomics.kernels.svm.vectors import add_outer, combine, dot, padded_zeros
from gpuomics.kernels.team.together import own_part, team_any

SINGULAR = 1e-6  # a relative pivot, below which an inverse is given up


class Inverses(NamedTuple):
    """A row per problem. All zeros are a valid start."""

    matrix: Array  # of the margin's Gram matrix plus `shift`; zero for other samples
    inside: Array  # which samples it has
    shift: Array  # a constant that keeps it regular and changes no solution; NaN once given up
    vectors: Array  # scratch


def new_inverses(backend: Backend, problems: int, members: int) -> Inverses:
    """Of margins without samples."""
    xp = backend.xp
    return Inverses(
        matrix=padded_zeros(backend, problems, members, members),
        inside=xp.zeros((problems, members), bool),
        shift=xp.zeros(problems),
        vectors=padded_zeros(backend, problems, 3, members),
    )


@routine
def guess_without(inverses: Inverses, duals: Duals, problem: Any, feature: Any) -> Any:
    """Before the Gram matrix loses `feature`, move `beta` along. Returns whether it could."""
    matrix, inside, size = inverses.matrix[problem], inverses.inside[problem], duals.size[problem]
    beta, bounds, vectors = duals.beta[problem], duals.numbers[problem], inverses.vectors[problem]
    given, solved, ones, gram = vectors[0], vectors[1], vectors[2], duals.gram[problem]
    shift, pivot = inverses.shift[problem], 1.0
    # Each sample that has joined or left the margin since the last step changes the inverse by an
    # outer product. So does the feature, in the last turn.
    for turn in range(0 if math.isnan(shift) else size + 1):
        joins = turn < size and bounds[LOWER, turn] < beta[turn] < bounds[UPPER, turn]
        if turn < size and joins == inside[turn]:
            continue
        if joins and shift == 0:
            shift = gram[turn, turn]
        for sample in own_part(0, size):
            if joins:
                given[sample] = gram[turn, sample] + shift
            else:
                given[sample] = feature[sample] if turn == size else np.int64(sample) == turn
        team_sync()
        combine(solved, matrix, duals.counting, given, size, size, True)
        scale = given[turn] if joins else 1.0 if turn == size else 0.0
        pivot = scale - dot(given, solved, size)
        if scale > 0 and pivot <= SINGULAR * scale:
            shift = np.nan
            break
        if turn < size and member() == 0:
            inside[turn] = joins
            if joins:
                solved[turn] = -1.0
        team_sync()
        add_outer(matrix, 1.0 / pivot, solved, size)
        if turn < size and not joins:
            for sample in own_part(0, size):
                matrix[turn, sample] = matrix[sample, turn] = 0.0
            team_sync()
    team_sync()
    if member() == 0:
        inverses.shift[problem] = shift
    within = False
    if not math.isnan(shift):
        weight = dot(given, beta, size) / pivot
        for sample in own_part(0, size):
            given[sample] = 1.0
        team_sync()
        combine(ones, matrix, duals.counting, given, size, size, True)
        level = dot(given, solved, size) / dot(given, ones, size)  # keeps the sum of beta at 0
        within = True
        for sample in own_part(0, size):
            solved[sample] = moved = beta[sample] + weight * (solved[sample] - level * ones[sample])
            within &= (bounds[LOWER, sample] <= moved) & (moved <= bounds[UPPER, sample])
        within = not team_any(not within)
        for sample in own_part(0, size if within else 0):
            beta[sample] = solved[sample]
    team_sync()
    return within
