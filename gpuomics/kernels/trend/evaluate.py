"""Fitted trends at new positions."""

import math
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import helper

REACH = 0.25
"""Beyond its range a trend follows the chord between its ends, for this share of the range, and
is level from there on. Its outermost slope may rest on two points, so that is not continued."""


def evaluate(backend: Backend, x: Array, fitted: Array, new: Array) -> Array:
    """Each trend at its row of `new`. `x` is curves x points, sorted, with its NaN last."""
    xp = backend.xp
    values, counts = xp.empty(new.shape), (~xp.isnan(x)).sum(axis=1).astype(np.int64)
    backend.launch(trend_at, values.size, x, fitted, counts, new, values, width=1)
    return values


def trend_at(item: int, x: Any, fitted: Any, counts: Any, new: Any, values: Any) -> None:
    """One trend at one position."""
    curve, point = item // new.shape[1], item % new.shape[1]
    left, right, share = locate(x[curve], counts[curve], new[curve, point])
    values[curve, point] = fitted[curve, left] + share * (
        fitted[curve, right] - fitted[curve, left]
    )


@helper
def locate(x: Any, count: Any, position: Any) -> Any:
    """The two points whose line gives the value at `position`, and its share of the way."""
    left, right, share = 0, max(count - 1, 0), np.nan
    if count > 0 and not math.isnan(position):
        if x[0] <= position < x[right]:
            while right - left > 1:
                middle = (left + right) >> 1
                beyond = x[middle] <= position
                left, right = (middle if beyond else left), (right if beyond else middle)
        width = x[right] - x[left]
        share = max(-REACH, min(1 + REACH, (position - x[left]) / width)) if width > 0 else 0.0
    return left, right, share
