"""Eliminate features in a batch of splits, which advance through their steps together."""

from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.elimination.steps import State, drop_weakest, solve_step, weigh_features
from gpuomics.kernels.svm import dual
from gpuomics.kernels.svm.dual import LOWER, UPPER, Duals
from gpuomics.kernels.svm.vectors import padded_zeros
from gpuomics.tables.arrays import to_host


class Rules(NamedTuple):
    """How far and how fast to eliminate, and the values of C to choose from, ascending."""

    keep: int
    step: float  # a count or, below 1, a share of the features left
    grid: tuple[float, ...]
    tune_every_step: bool = False

    def sizes(self, features: int) -> list[int]:
        """How many features each fit has."""
        sizes = [features]
        while sizes[-1] > self.keep:
            dropped = self.step if self.step >= 1 else max(1, self.step * sizes[-1])
            sizes.append(max(self.keep, sizes[-1] - int(dropped)))
        return sizes


class Split(NamedTuple):
    """One training set. Only `x` is on the device."""

    x: Array  # samples x features, centred
    codes: np.ndarray  # each sample's class; -1 if it does not train
    folds: np.ndarray  # each training sample's inner fold


class Path(NamedTuple):
    """One split's outcome, on the host."""

    order: np.ndarray  # the features: those kept, and then the rest from last dropped to first
    importance: np.ndarray  # in that order, at each feature's last fit
    costs: np.ndarray  # C at each fit
    weights: np.ndarray  # comparisons x features kept; positive is for the later class
    intercepts: np.ndarray
    failures: int  # solves that ended short of their tolerance


def bytes_per_split(samples: int, features: int, sides: int, members: int, folds: int) -> int:
    """The working memory of `eliminate`, with `members` samples in the largest comparison."""
    svms = sides * (1 + folds) * (dual.bytes_per_problem(members) + 8 * members**2)
    return 8 * samples * (6 * features + samples + 64) + svms


def eliminate(backend: Backend, splits: list[Split], sides: np.ndarray, rules: Rules) -> list[Path]:
    """Each split's path. `sides` are the two classes of each comparison."""
    xp, count = backend.xp, len(sides)
    sizes = [rules.sizes(split.x.shape[1]) for split in splits]
    schedule, fresh = _schedule(sizes)
    rows, y = _members(np.array([split.codes for split in splits]), sides)
    most = max(own[0] for own in sizes)
    # An odd number of blocks spreads a block's rows over the cache.
    blocks = -(-most // backend.width) | 1
    x = padded_zeros(backend, len(splits), len(splits[0].x), blocks * backend.width)
    for place, split in enumerate(splits):
        x[place, :, : sizes[place][0]] = split.x
    state = State(
        x=x,
        rows=xp.asarray(rows),
        schedule=xp.asarray(schedule),
        order=xp.asarray(np.tile(np.arange(x.shape[2]), (len(x), 1))),
        importance=xp.zeros((len(x), x.shape[2])),
        weakest=xp.zeros((len(x), blocks)),
        column=xp.zeros(rows.shape),
    )
    duals = dual.allocate(backend, xp.asarray(y), xp.asarray(abs(y) * rules.grid[0]))
    costs = np.full(fresh.shape, rules.grid[0])
    owned = [slice(place * count, (place + 1) * count) for place in range(len(splits))]

    def gram_of(place: int, step: int) -> Array:
        left = xp.ascontiguousarray(x[place, :, : sizes[place][step]])
        return left @ left.T

    def tune(place: int, step: int, gram: Array) -> None:
        cost = _best_cost(backend, gram, splits[place], sides, rules.grid)
        if cost != costs[place, step]:
            costs[place, step:] = cost
            _restart(duals, owned[place], cost)

    tuned, events = len(rules.grid) > 1, set(np.nonzero(fresh)[1].tolist())
    for step, left in enumerate(schedule[:, :, 1].max(axis=0).tolist()):
        for place in np.flatnonzero(fresh[:, step]).tolist() if step in events else ():
            gram = gram_of(place, step)
            _fill(duals, owned[place], gram, state.rows[owned[place]])
            if tuned:
                tune(place, step, gram)
        backend.launch(solve_step, len(rows), step, state, duals)
        if tuned and rules.tune_every_step:
            # While no coefficient reaches the smallest C, every C gives this same solution.
            largest = to_host(abs(duals.beta).reshape(len(x), -1).max(axis=1))
            matters = (largest >= rules.grid[0]) & (schedule[:, step, 1] > 0) & ~fresh[:, step]
            for place in np.flatnonzero(matters).tolist():
                tune(place, step, gram_of(place, step))
                own = owned[place]
                _solve(backend, Duals(*(part[own] for part in duals[:-1]), True))  # type: ignore[call-arg]
        used = -(-left // backend.width)
        backend.launch(weigh_features, len(x) * used, step, used, state, duals.beta, duals.size)
        backend.launch(drop_weakest, len(x), step, state)

    paths = []
    for place, own in enumerate(owned):
        first, last = sizes[place][0], sizes[place][-1]
        beta = _by_sample(backend, duals.beta[own], state.rows[own], x.shape[1])
        paths.append(
            Path(
                order=to_host(state.order[place, :first]),
                importance=to_host(state.importance[place, :first]),
                costs=costs[place, : len(sizes[place])],
                weights=to_host(beta @ xp.ascontiguousarray(x[place, :, :last])),
                intercepts=to_host(duals.intercept[own]),
                failures=int(duals.failures[own].sum()),
            )
        )
    return paths


def _schedule(sizes: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """`State.schedule`, and the steps at which a Gram matrix is computed afresh and C is tuned.

    Those are the first, the last, and each time the features have halved, so that the rounding
    errors of downdating stay small beside what is left.
    """
    schedule = np.zeros((len(sizes), max(map(len, sizes)), 3), np.int64)
    fresh = np.zeros(schedule.shape[:2], bool)
    for place, own in enumerate(sizes):
        computed = 2 * own[0]
        for step, left in enumerate(own):
            if 2 * left <= computed or left == own[-1]:
                fresh[place, step], computed = True, left
        before = np.where(fresh[place, : len(own)], own, [0, *own[:-1]])
        schedule[place, : len(own)] = np.column_stack([before, own, [*own[1:], own[-1]]])
    return schedule, fresh


def _members(codes: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `codes` and comparison: its samples, and their signs (0 pads)."""
    signs = (codes[:, None] == sides[:, 1:]).astype(float) - (codes[:, None] == sides[:, :1])
    signs = signs.reshape(-1, codes.shape[1])
    rows = np.argsort(signs == 0, axis=1, kind="stable")[:, : (signs != 0).sum(axis=1).max()]
    return np.ascontiguousarray(rows), np.take_along_axis(signs, rows, axis=1)


def _fill(duals: Duals, problems: slice, gram: Array, rows: Array) -> None:
    duals.gram[problems, :, : rows.shape[1]] = gram[rows[:, :, None], rows[:, None, :]]


def _restart(duals: Duals, problems: slice, cost: float) -> None:
    y = duals.y[problems]
    duals.numbers[problems, LOWER], duals.numbers[problems, UPPER] = (y < 0) * -cost, (y > 0) * cost
    duals.beta[problems] = 0.0


def _solve(backend: Backend, duals: Duals) -> None:
    """Solve on the Gram matrices as they are: a step of one split that drops nothing."""
    xp, count = backend.xp, len(duals.y)
    rows, numbers = xp.zeros((count, 1), np.int64), xp.zeros((1, 1))
    state = State(numbers[None], rows, xp.ones((1, 1, 3), np.int64), rows, *[numbers] * 3)
    backend.launch(solve_step, count, 0, state, duals)


def _by_sample(backend: Backend, beta: Array, rows: Array, samples: int) -> Array:
    spread = backend.xp.zeros((len(rows), samples))
    spread[backend.xp.arange(len(rows))[:, None], rows] = beta[:, : rows.shape[1]]
    return spread


def _best_cost(
    backend: Backend, gram: Array, split: Split, sides: np.ndarray, grid: tuple[float, ...]
) -> float:
    """The smallest C among those that classify most samples right in the inner folds."""
    xp = backend.xp
    held = (split.folds == np.arange(split.folds.max() + 1)[:, None]) & (split.codes >= 0)
    rows, y = map(xp.asarray, _members(np.where(held, -1, split.codes), sides))
    duals = dual.allocate(backend, y, abs(y))
    _fill(duals, slice(None), gram, rows)
    best, most = grid[0], -1
    for cost in grid:
        _restart(duals, slice(None), cost)
        _solve(backend, duals)
        margins = _by_sample(backend, duals.beta, rows, len(gram)) @ gram + duals.intercept[:, None]
        later = to_host(margins > 0).reshape(len(held), len(sides), -1)
        winners = np.where(later, sides[:, 1:], sides[:, :1])
        votes = (winners[..., None] == np.arange(sides.max() + 1)).sum(axis=1)
        right = int(((votes.argmax(axis=2) == split.codes) & held).sum())
        if right > most:
            best, most = cost, right
        if float(abs(duals.beta).max()) < cost:  # a hard margin, which no larger C changes
            break
    return best
