"""One step of elimination, as three work items: solve, weigh and drop.

A split's features stay at the front of its matrix. A dropped one is swapped to just behind them,
where the next step finds it to downdate the Gram matrices.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array
from gpuomics.backend.items import WIDTH, local_array
from gpuomics.kernels.elimination.shortcut import Inverses, guess_without, is_optimal
from gpuomics.kernels.svm.dual import Duals, solve_gram, update_gram

TOLERANCE = 1e-8
STEADY = 4  # features a sample, from which one more or less seldom changes the margin


class State(NamedTuple):
    """A batch of splits. Problem `split * comparisons + comparison` is one SVM."""

    x: Array  # splits x samples x padded features
    rows: Array  # problems x members: the samples of its two classes
    schedule: Array  # splits x steps: features left before the downdate, at, and after the step
    order: Array  # splits x padded features: which feature each column holds
    importance: Array  # likewise: squared weights summed over comparisons, when last weighed
    weakest: Array  # splits x blocks of WIDTH features: their least importance
    column: Array  # problems x members: scratch


def solve_step(problem: int, step: int, state: State, duals: Duals, inverses: Inverses) -> None:
    """Take the dropped features out of one SVM's Gram matrix, and solve from its last solution."""
    split = problem // (len(state.rows) // len(state.x))
    held, left = state.schedule[split, step, 0], state.schedule[split, step, 1]
    if left == 0:
        return
    guessed = False
    for feature in range(left, held):
        for member in range(duals.size[problem]):
            state.column[problem, member] = state.x[split, state.rows[problem, member], feature]
        # Steps never grow and features never return, so an inverse in use has missed none.
        if held == left + 1 and left >= STEADY * duals.size[problem]:
            guessed = guess_without(inverses, duals, problem, state.column[problem])
        update_gram(duals, problem, state.column[problem], -1.0)
    if not (guessed and is_optimal(inverses, duals, problem, TOLERANCE)):
        solve_gram(duals, problem, TOLERANCE)


def weigh_features(item: int, step: int, blocks: int, state: State, beta: Any, size: Any) -> None:
    """The importance of `WIDTH` features of one split."""
    split, block = item // blocks, item % blocks
    start, left = np.uint64(block * WIDTH), state.schedule[split, step, 1]
    if block * WIDTH >= left:
        return
    x, comparisons = state.x[split], len(state.rows) // len(state.x)
    weight, squares = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    for lane in range(WIDTH):
        squares[lane] = 0.0
    for problem in range(split * comparisons, (split + 1) * comparisons):
        rows, factors = state.rows[problem], beta[problem]
        for lane in range(WIDTH):
            weight[lane] = 0.0
        for member in range(size[problem]):
            factor, row = factors[member], np.uint64(rows[member])
            if factor != 0:
                for lane in range(WIDTH):
                    weight[lane] += factor * x[row, start + np.uint64(lane)]
        for lane in range(WIDTH):
            squares[lane] += weight[lane] * weight[lane]
    least = math.inf
    for lane in range(min(WIDTH, left - block * WIDTH)):
        state.importance[split, start + np.uint64(lane)] = squares[lane]
        least = min(least, squares[lane])
    state.weakest[split, block] = least


def drop_weakest(split: int, step: int, state: State) -> None:
    """Move one split's least important features behind the rest. Of equals, the first goes."""
    x, order, importance = state.x[split], state.order[split], state.importance[split]
    weakest = state.weakest[split]  # stays a lower bound of each block
    for left in range(state.schedule[split, step, 1], state.schedule[split, step, 2], -1):
        last, least, found = left - 1, math.inf, left - 1
        for block in range(last // WIDTH + 1):
            if weakest[block] <= least:
                weakest[block] = math.inf
                for at in range(block * WIDTH, min(left, (block + 1) * WIDTH)):
                    weakest[block] = min(weakest[block], importance[at])
                    if importance[at] < least or (
                        importance[at] == least and order[at] < order[found]
                    ):
                        least, found = importance[at], at
        order[found], order[last] = order[last], order[found]
        importance[found], importance[last] = importance[last], importance[found]
        for sample in range(len(x)):
            x[sample, found], x[sample, last] = x[sample, last], x[sample, found]
