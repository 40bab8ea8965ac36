"""Steps of elimination: solve each SVM, weigh the features, and drop the weakest.

A split's features stay at the front of its matrix. A dropped one is swapped to just behind them,
where the next step finds it and takes it out of the Gram matrices.

On a CPU one team has all of a split's SVMs, and takes many steps in a launch. On a GPU each SVM
has its own team, a launch takes one step, and the last team to finish drops the features.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array, member, routine, team_item, team_sync
from gpuomics.kernels.elimination.shortcut import Inverses, guess_without
from gpuomics.kernels.svm.dual import Duals, solve_gram
from gpuomics.kernels.svm.vectors import add_outer, padded_zeros
from gpuomics.kernels.team.together import (
    arrives_last,
    own_part,
    own_tiles,
    team_argmin,
    team_min,
)

TOLERANCE = 1e-8
STEADY = 4
"""With this many features for each sample, the loss of one seldom changes the margin."""
SOLVE, DROP = 1, 2  # the parts of a step, as bits


class EliminationState(NamedTuple):
    """A batch of splits. Problem `split * comparisons + comparison` is one SVM."""

    x: Array  # splits x samples x padded features
    rows: Array  # problems x members: the samples of its two classes
    schedule: Array  # splits x steps: features in the Gram matrices, in the fit, and kept after it
    order: Array  # splits x padded features: which feature each column holds
    importance: Array  # likewise: squared weights summed over comparisons, when last weighed
    shares: Array  # splits x teams x padded features: each team's part of that sum
    weakest: Array  # splits x blocks of WIDTH features: a lower bound of their importance
    column: Array  # problems x padded members: scratch
    arrivals: Array  # per split: counts its teams


def new_state(backend: Backend, x: Array, rows: Array, schedule: Array) -> EliminationState:
    """Before the first step."""
    xp, (splits, _, padded) = backend.xp, x.shape
    teams = 1 if xp is np else len(rows) // splits
    return EliminationState(
        x=x,
        rows=rows,
        schedule=schedule,
        order=xp.asarray(np.tile(np.arange(padded), (splits, 1))),
        importance=xp.zeros((splits, padded)),
        shares=xp.zeros((splits, teams, padded)),
        weakest=xp.zeros((splits, padded // backend.width)),
        column=padded_zeros(backend, *rows.shape),
        arrivals=xp.zeros(splits, np.int64),
    )


def advance(
    backend: Backend,
    steps: range,
    parts: int,
    state: EliminationState,
    duals: Duals,
    inverses: Inverses,
) -> None:
    """Do these `parts` of each of `steps`, in every split."""
    splits, teams, _ = state.shares.shape
    for some in [steps] if teams == 1 else (range(step, step + 1) for step in steps):
        arguments = some.start, some.stop, parts, state, duals, inverses
        backend.launch(take_steps, splits * teams, *arguments)


@team_item
def take_steps(
    item: int,
    start: int,
    stop: int,
    parts: int,
    state: EliminationState,
    duals: Duals,
    inverses: Inverses,
) -> None:
    """One team's share of a split's steps from `start` to `stop`."""
    teams = state.shares.shape[1]
    split, each = item // teams, len(state.rows) // (len(state.x) * teams)
    first, last = item * each, (item + 1) * each  # its SVMs
    for step in range(start, stop):
        held, left = state.schedule[split, step, 0], state.schedule[split, step, 1]
        if left > 0 and parts & SOLVE:
            for problem in range(first, last):
                _solve_without(state, duals, inverses, split, problem, left, held)
        if left > 0 and parts & DROP:
            _weigh(state.shares[split, item % teams], state, duals, split, first, last, left)
            if arrives_last(state.arrivals, split, teams):
                _drop_weakest(state, split, left, state.schedule[split, step, 2])


@routine
def _solve_without(
    state: EliminationState,
    duals: Duals,
    inverses: Inverses,
    split: Any,
    problem: Any,
    left: Any,
    held: Any,
) -> None:
    """Take the features from `left` to `held` out of an SVM, and solve from its last solution."""
    x, rows, column = state.x[split], state.rows[problem], state.column[problem]
    size, guessed = duals.size[problem], False
    for feature in range(np.uint64(left), np.uint64(held)):
        for place in own_part(0, size):
            column[place] = x[np.uint64(rows[place]), feature]
        team_sync()
        # Steps never grow and features never return, so an inverse in use has missed none.
        if held == left + 1 and left >= STEADY * size:
            guessed = guess_without(inverses, duals, problem, column)
        add_outer(duals.gram[problem], -1.0, column, size)
    solve_gram(duals, problem, TOLERANCE, guessed)


@helper
def _weigh(
    share: Any, state: EliminationState, duals: Duals, split: Any, first: Any, last: Any, left: Any
) -> None:
    """Sum the squared weights of the SVMs from `first` to `last`, for the features `left`."""
    x = state.x[split]
    weight, squares = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    for start in own_tiles(0, left):
        for lane in range(np.uint64(WIDTH)):
            squares[lane] = 0.0
        for problem in range(np.uint64(first), np.uint64(last)):
            rows, beta = state.rows[problem], duals.beta[problem]
            for lane in range(np.uint64(WIDTH)):
                weight[lane] = 0.0
            for place in range(np.uint64(duals.size[problem])):
                factor, row = beta[place], np.uint64(rows[place])
                if factor != 0:
                    for lane in range(np.uint64(WIDTH)):
                        weight[lane] += factor * x[row, start + lane]
            for lane in range(np.uint64(WIDTH)):
                squares[lane] += weight[lane] * weight[lane]
        for lane in range(np.uint64(WIDTH)):
            share[start + lane] = squares[lane]


@routine
def _drop_weakest(state: EliminationState, split: Any, left: Any, kept: Any) -> None:
    """Move the least important features behind the `kept` ones. Of equals, the first goes."""
    x, order, importance = state.x[split], state.order[split], state.importance[split]
    shares, weakest = state.shares[split], state.weakest[split]
    for block in own_part(0, (left - 1) // WIDTH + 1):
        least = math.inf
        for at in _columns_of(block, left):
            total = shares[0, at]
            for team in range(1, len(shares)):
                total += shares[team, at]
            importance[at], least = total, min(least, total)
        weakest[block] = least
    for last in range(left - 1, kept - 1, -1):
        least, name, found = math.inf, order[last], np.int64(last)
        for block in own_part(0, last // WIDTH + 1):
            if weakest[block] <= least:
                bound = math.inf
                for at in _columns_of(block, last + 1):
                    bound = min(bound, importance[at])
                    if importance[at] < least or (importance[at] == least and order[at] < name):
                        least, name, found = importance[at], order[at], np.int64(at)
                weakest[block] = bound
        found = team_min(found if name == team_argmin(least, name)[1] else last)
        team_sync()
        if member() == 0:
            order[found], order[last] = order[last], order[found]
            importance[found], importance[last] = importance[last], importance[found]
        for sample in own_part(0, len(x)):
            x[sample, found], x[sample, last] = x[sample, last], x[sample, found]
        team_sync()


@helper
def _columns_of(block: Any, left: Any) -> Any:
    begin: Any = np.int64(block) * WIDTH
    return range(np.uint64(begin), np.uint64(min(left, begin + WIDTH)))
