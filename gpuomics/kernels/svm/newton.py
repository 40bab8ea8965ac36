"""Newton's method for the squared hinge, as a helper that any work item can call.

It minimises w'w / 2 + sum(cost * max(0, 1 - xw) ** 2), where each row of x has been multiplied
by its label. That is quadratic while the rows with a loss stay the same, so the method ends
after a few steps, and the Hessian changes only by the rows that came or went.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.svm.vectors import combine, padded_zeros, solve_lower, solve_upper

LANES = 32
"""The width to launch with: four rows of it, in float64, fill half the vector registers."""
TOLERANCE = 1e-6
"""A proven bound on the objective's relative distance from its minimum."""
MOST_STEPS = 200
CHUNK = 96  # rows whose panels stay in the first-level cache

# Rows of `Space.per_sample` and `Space.per_feature`.
COST, SLACK, CURVATURE, FACTORS, SLOPE = range(5)
WEIGHTS, DIRECTION = range(2)


class Space(NamedTuple):
    """Room for problems. The caller fills `x`, `per_sample[:, COST]` and the starting weights."""

    x: Array  # problems x samples x padded features
    per_sample: Array
    per_feature: Array
    hessian: Array
    factor: Array
    picks: Array


def allocate(
    backend: Backend, problems: int, samples: int, features: int, solving: bool = True
) -> Space:
    """Zeros. An intercept's constant counts as a feature. Without `solving`, it only holds data."""
    multiple = max(4, min(LANES, backend.width))
    x = padded_zeros(backend, problems, samples, features, multiple=multiple)
    padded = x.shape[2]
    return Space(
        x=x,
        per_sample=backend.xp.zeros((problems, 5, samples), np.float64),
        per_feature=padded_zeros(backend, problems, 2, padded, multiple=multiple),
        hessian=padded_zeros(backend, problems, padded * solving, padded, multiple=multiple),
        factor=padded_zeros(backend, problems, padded * solving, padded, multiple=multiple),
        picks=backend.xp.zeros((problems, samples), np.int32),
    )


def bytes_per_problem(samples: int, features: int) -> int:
    """What `allocate` takes, at most."""
    return 8 * (features + LANES + 6) * (samples + 2 * (features + LANES))


@helper
def solve_newton(space: Space, slot: Any, samples: Any, features: Any, tolerance: Any) -> Any:
    """Improve `per_feature[slot, WEIGHTS]` in place, and return whether it converged."""
    x, rows, picks = space.x[slot], space.per_sample[slot], space.picks[slot]
    hessian, factor = space.hessian[slot], space.factor[slot]
    weights, direction = space.per_feature[slot, WEIGHTS], space.per_feature[slot, DIRECTION]
    cold = True
    for row in range(features):
        cold = cold and weights[row] == 0
        for column in range(len(weights)):
            hessian[row, column] = 0.0
        hessian[row, row] = 1.0
    if not cold:
        _products(rows[SLOPE], x, weights, samples, features)
    for sample in range(samples):
        rows[SLACK, sample] = 1.0 if cold else 1.0 - rows[SLOPE, sample]
        rows[CURVATURE, sample] = 0.0

    converged = False
    for _ in range(MOST_STEPS):
        objective, count = 0.0, 0
        for sample in range(samples):
            pull = rows[COST, sample] * max(rows[SLACK, sample], 0.0)
            objective += pull * rows[SLACK, sample]
            picks[count], rows[FACTORS, count] = sample, 2.0 * pull
            count += 1 if pull > 0 else 0
        for column in range(len(weights)):
            direction[column] = -weights[column]
        combine(direction, x, picks, rows[FACTORS], count, features)
        gap = 0.0  # the objective is 1-strongly convex, so half the squared gradient bounds this
        for column in range(features):
            gap += 0.5 * direction[column] * direction[column]
            objective += 0.5 * weights[column] * weights[column]
        converged = gap <= tolerance * objective
        if converged or math.isnan(gap):
            break

        count = 0
        for sample in range(samples):
            curvature = 2.0 * rows[COST, sample] if rows[SLACK, sample] > 0 else 0.0
            picks[count], rows[FACTORS, count] = sample, curvature - rows[CURVATURE, sample]
            count += 1 if curvature != rows[CURVATURE, sample] else 0
            rows[CURVATURE, sample] = curvature
        _add_outer_products(hessian, x, picks, rows[FACTORS], count, features)
        _factorise(hessian, factor, features)
        solve_lower(factor, direction, features)
        solve_upper(factor, direction, features)
        _products(rows[SLOPE], x, direction, samples, features)
        length = _best_length(rows, samples, weights, direction, features)
        for column in range(features):
            weights[column] += length * direction[column]
        for sample in range(samples):
            rows[SLACK, sample] -= length * rows[SLOPE, sample]
    return converged


@helper
def _products(out: Any, x: Any, vector: Any, samples: Any, features: Any) -> None:
    """`out = x @ vector`, four rows at a time."""
    tile = local_array((4, WIDTH), np.float64)
    for first in range(0, samples, 4):
        p, q = np.uint64(first), np.uint64(min(first + 1, samples - 1))
        r, s = np.uint64(min(first + 2, samples - 1)), np.uint64(min(first + 3, samples - 1))
        for lane in range(WIDTH):
            tile[0, lane] = tile[1, lane] = tile[2, lane] = tile[3, lane] = 0.0
        for start in range(0, features, WIDTH):
            for lane in range(WIDTH):
                at = np.uint64(start + lane)
                tile[0, lane] += x[p, at] * vector[at]
                tile[1, lane] += x[q, at] * vector[at]
                tile[2, lane] += x[r, at] * vector[at]
                tile[3, lane] += x[s, at] * vector[at]
        a = b = c = d = 0.0
        for lane in range(WIDTH):
            a, b, c, d = a + tile[0, lane], b + tile[1, lane], c + tile[2, lane], d + tile[3, lane]
        out[p], out[q], out[r], out[s] = a, b, c, d


@helper
def _add_outer_products(
    hessian: Any, x: Any, picks: Any, factors: Any, count: Any, features: Any
) -> None:
    """Update the upper triangle, in tiles of four rows that stay in registers."""
    tile = local_array((4, WIDTH), np.float64)
    for first in range(0, count, CHUNK):
        for start in range(0, features, WIDTH):
            for top in range(0, min(features, start + WIDTH), 4):
                for lane in range(WIDTH):
                    tile[0, lane] = tile[1, lane] = tile[2, lane] = tile[3, lane] = 0.0
                for k in range(np.uint64(first), np.uint64(min(count, first + CHUNK))):
                    row, factor = x[np.uint64(picks[k])], factors[k]
                    a, b = factor * row[np.uint64(top)], factor * row[np.uint64(top + 1)]
                    c, d = factor * row[np.uint64(top + 2)], factor * row[np.uint64(top + 3)]
                    for lane in range(WIDTH):
                        value = row[np.uint64(start + lane)]
                        tile[0, lane] += a * value
                        tile[1, lane] += b * value
                        tile[2, lane] += c * value
                        tile[3, lane] += d * value
                for down in range(4):
                    for lane in range(WIDTH):
                        hessian[np.uint64(top + down), np.uint64(start + lane)] += tile[down, lane]


@helper
def _factorise(hessian: Any, factor: Any, features: Any) -> None:
    """The Cholesky factor, as `solve_lower` wants it. Below the diagonal it is meaningless."""
    total = local_array(WIDTH, np.float64)
    for start in range(0, features, WIDTH):
        for row in range(min(features, start + WIDTH)):
            for lane in range(WIDTH):
                total[lane] = hessian[row, np.uint64(start + lane)]
            for above in range(0, row, 4):  # as in `combine`
                p, q = np.uint64(above), np.uint64(min(above + 1, row - 1))
                r, s = np.uint64(min(above + 2, row - 1)), np.uint64(min(above + 3, row - 1))
                a, b = factor[p, row], factor[q, row] * (q > p)
                c, d = factor[r, row] * (r > q), factor[s, row] * (s > r)
                for lane in range(WIDTH):
                    at = np.uint64(start + lane)
                    total[lane] -= (a * factor[p, at] + b * factor[q, at]) + (
                        c * factor[r, at] + d * factor[s, at]
                    )
            # No pivot of the identity plus a Gram matrix is under 1, rounding aside.
            inverse = factor[row, row]
            if row >= start:
                inverse = 1.0 / math.sqrt(max(total[row - start], 1.0))
            for lane in range(WIDTH):
                total[lane] = total[lane] * inverse if start + lane > row else 0.0
            for lane in range(WIDTH):
                factor[row, np.uint64(start + lane)] = total[lane]
            factor[row, row] = inverse


@helper
def _best_length(rows: Any, samples: Any, weights: Any, direction: Any, features: Any) -> Any:
    """The root of the piecewise linear derivative along `direction`, by bracketed Newton steps."""
    along, norm = 0.0, 0.0
    for column in range(features):
        along += weights[column] * direction[column]
        norm += direction[column] * direction[column]
    length, low, high = 1.0, 0.0, math.inf
    for _ in range(60):
        first, second = along + length * norm, norm
        for sample in range(samples):
            slack = rows[SLACK, sample] - length * rows[SLOPE, sample]
            pull = 2.0 * rows[COST, sample] * rows[SLOPE, sample] * np.float64(slack > 0)
            first -= pull * slack
            second += pull * rows[SLOPE, sample]
        change = -first / second
        if not abs(change) > 1e-3 * length:
            break
        low, high = (length, high) if change > 0 else (low, length)
        length = length + change if low < length + change < high else 0.5 * (low + high)
    return length
