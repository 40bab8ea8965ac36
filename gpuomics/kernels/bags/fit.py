"""Fit a batch of bags."""

from typing import NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.bags.fill import FACTOR, MEAN, ORIGIN, Drawn, Source, draw_bag, load_bag
from gpuomics.kernels.svm import batch, newton
from gpuomics.kernels.svm.newton import COST, SLACK, WEIGHTS, Space

CACHE_BYTES = 2**22
"""A CPU loads and solves this much at a time, in the same memory."""


class Rules(NamedTuple):
    """What all bags share."""

    samples: int  # the most distinct ones in a bag
    features: int
    largest_class: int
    c: float
    loss: str


class Bags(NamedTuple):
    """A row per bag; the first three as in `Drawn`. Weights are in the matrix's own units."""

    rows: Array
    counts: Array
    features: Array
    weights: Array
    intercept: Array
    fitted: Array  # the bag's decision values for its own samples
    converged: Array


def stored_bytes(rules: Rules) -> int:
    """Of one bag's result."""
    return 16 * rules.samples + 12 * rules.features + 9


def working_bytes(rules: Rules) -> int:
    """For one bag."""
    solver = batch.bytes_per_problem(rules.samples, rules.features, rules.loss, False)
    return solver + 16 * rules.samples * (rules.features + newton.LANES) + 4 * rules.largest_class


def fit_bags(backend: Backend, source: Source, plans: Array, keys: Array, rules: Rules) -> Bags:
    """A bag per row of `plans`. Each depends only on its plan and its key."""
    xp, count, features = backend.xp, len(keys), rules.features
    at_once = CACHE_BYTES // working_bytes(rules) if backend.name == "numpy" else count
    step = min(count, max(1, at_once))
    space = newton.allocate(backend, step, rules.samples, features + 1, _by_newton(rules))
    marks = xp.zeros((step, max(rules.largest_class, len(source.columns))), np.int32)
    drawn = Drawn(*(xp.zeros((count, n), np.int32) for n in (*[rules.samples] * 2, features)))
    scales = xp.zeros((count, 3, space.x.shape[2]), np.float64)
    weights, slack = xp.zeros((count, features + 1)), xp.zeros((count, rules.samples))
    converged = xp.zeros(count, np.bool_)
    for start in range(0, count, step):
        some, size = slice(start, start + step), min(step, count - start)
        part = Drawn(*(array[some] for array in drawn))
        backend.launch(draw_bag, size, source, plans[some], keys[some], marks, part, width=1)
        backend.launch(load_bag, size, source, part, rules.c, space, scales[some], width=1)
        weights[some], slack[some], converged[some] = _solve(backend, space, size, rules)

    own_units = weights[:, :features] * scales[:, FACTOR, :features]
    centre = scales[:, ORIGIN, :features] + scales[:, MEAN, :features]
    intercept = weights[:, features] - (own_units * centre).sum(axis=1)
    fitted = xp.where(drawn.counts != 0, xp.sign(drawn.counts) * (1 - slack), 0.0)
    return Bags(drawn.rows, drawn.counts, drawn.features, own_units, intercept, fitted, converged)


def _by_newton(rules: Rules) -> bool:
    return batch.suits_newton(rules.samples, rules.features, rules.loss, False)


def _solve(backend: Backend, space: Space, size: int, rules: Rules) -> tuple[Array, Array, Array]:
    """The weights with the intercept last, each sample's slack, and which bags converged."""
    xp, features = backend.xp, rules.features
    if _by_newton(rules):
        converged = batch.solve_space(backend, space, size, features + 1, newton.TOLERANCE)
        weights = space.per_feature[:size, WEIGHTS, : features + 1]
        return weights, space.per_sample[:size, SLACK], converged
    cost = space.per_sample[:size, COST]
    signed = xp.where(cost[:, :, None] > 0, space.x[:size, :, : features + 1], 0.0)
    y = signed[:, :, features]
    found = batch.fit(backend, signed[:, :, :features] * y[:, :, None], y, cost, rules.loss, False)
    weights = xp.concatenate([found.weights, found.intercept[:, None]], axis=1)
    return weights, 1 - (signed * weights[:, None]).sum(axis=2), found.converged
