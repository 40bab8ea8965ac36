"""What a Newton step does for each sample. `rows` are one problem's `Space.per_sample`."""

import math
from typing import Any

import numpy as np

from gpuomics.backend.items import TEAM, helper, member, routine, team_count, team_sync
from gpuomics.kernels.newton.space import ANCHOR, CHANGE, COST, CURVATURE, PULL, SLACK, SLOPE
from gpuomics.kernels.svm.vectors import add_scaled, dot
from gpuomics.kernels.team.together import own_part, team_sum

ROUNDING = 1e-13  # a smaller slack counts as none, or a huge C would make it a large loss


@helper
def reset(rows: Any, weights: Any, direction: Any, warm: Any) -> None:
    """Set the slacks to those of zero weights. Only a `warm` start keeps weights and anchors."""
    for sample in own_part(0, rows.shape[1]):
        rows[SLACK, sample], rows[PULL, sample], rows[CURVATURE, sample] = 1.0, 0.0, 0.0
        rows[ANCHOR, sample] = rows[ANCHOR, sample] if warm else 0.0
    for column in own_part(0, len(weights)):
        weights[column], direction[column] = (weights[column] if warm else 0.0), 0.0
    team_sync()


@routine
def assess(rows: Any, picks: Any, size: Any, sharpness: Any, cap: Any) -> Any:
    """Set the samples' pulls, and list those whose curvature has changed.

    Returns the loss, the duality gap if the gradient were zero, and the list's length.
    """
    hinge, loss, excess, count = cap == 1.0, 0.0, 0.0, 0
    for first in range(0, size, TEAM):
        sample, change = np.uint64(first + member()), 0.0
        if first + member() < size:
            cost, slack = rows[COST, sample], rows[SLACK, sample]
            share = rows[ANCHOR, sample] + sharpness * slack
            rows[PULL, sample] = pull = cost * min(max(share, 0.0), cap)
            lost = cost * (0.0 if slack < ROUNDING else slack) * (1.0 if hinge else slack)
            loss, excess = loss + lost, excess + (lost - pull * slack)
            curvature = cost * np.float64((share > 0) & (share < cap))
            change, rows[CURVATURE, sample] = curvature - rows[CURVATURE, sample], curvature
        earlier, found = team_count(change != 0)
        if TEAM == 1 or change != 0:  # alone, it is quicker to write and then overwrite
            picks[np.uint64(count + earlier)] = sample
            rows[CHANGE, np.uint64(count + earlier)] = change
        count += found
    for spare in own_part(count, (count + 3) & ~3):  # the list is read in fours
        picks[spare], rows[CHANGE, spare] = 0, 0.0
    team_sync()
    return team_sum(loss), (team_sum(excess) if hinge else 0.0), count


@routine
def best_length(
    rows: Any, size: Any, weights: Any, direction: Any, features: Any, sharpness: Any, cap: Any
) -> Any:
    """The root of the piecewise linear derivative along `direction`, by bracketed Newton steps."""
    along, norm = dot(weights, direction, features), dot(direction, direction, features)
    length, low, high = 1.0, 0.0, math.inf
    for _ in range(60):
        pulled, bent = 0.0, 0.0
        for sample in own_part(0, size):
            slope = rows[SLOPE, sample]
            share = rows[ANCHOR, sample] + sharpness * (rows[SLACK, sample] - length * slope)
            clipped, weighted = min(max(share, 0.0), cap), rows[COST, sample] * slope
            pulled += weighted * clipped
            bent += weighted * slope * np.float64(clipped == share)
        change = (team_sum(pulled) - along - length * norm) / (norm + sharpness * team_sum(bent))
        if not abs(change) > 1e-3 * length:
            break
        low, high = (length, high) if change > 0 else (low, length)
        length = length + change if low < length + change < high else 0.5 * (low + high)
    return length


@helper
def move(rows: Any, size: Any, weights: Any, direction: Any, features: Any, length: Any) -> None:
    """Go `length` along `direction`."""
    add_scaled(weights, length, direction, 0, features)
    add_scaled(rows[SLACK], -length, rows[SLOPE], 0, size)


@helper
def move_anchors(rows: Any, size: Any, sharpness: Any) -> None:
    """For the hinge: each sample's anchor becomes its present pull, per unit of cost."""
    for sample in own_part(0, size):
        share = rows[ANCHOR, sample] + sharpness * rows[SLACK, sample]
        rows[ANCHOR, sample] = min(max(share, 0.0), 1.0)
    team_sync()
