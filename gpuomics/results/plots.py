"""What a figure is to show. `drawing.py` decides how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Plot:
    """`caption` tells the reader how to read it."""

    title: str
    caption: str
    x_label: str
    y_label: str
    name: str = field(kw_only=True)  # its key in `Result.figures`


@dataclass(frozen=True)
class Histogram(Plot):
    """One outline per named set of values."""

    values: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Scatter(Plot):
    """Points, coloured by their `groups`, with the line y = x if `diagonal`."""

    x: np.ndarray
    y: np.ndarray
    diagonal: bool = False
    groups: Sequence[Any] | None = None


@dataclass(frozen=True)
class Lines(Plot):
    """Named curves as (x, y), or as (x, y, low, high) with a band. `mark` is a vertical line."""

    curves: Mapping[str, tuple[np.ndarray, ...]]
    mark: float | None = None
    points: Mapping[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


@dataclass(frozen=True)
class Bars(Plot):
    """A horizontal bar per row of `table` and, side by side, per column."""

    table: pd.DataFrame


@dataclass(frozen=True)
class Heatmap(Plot):
    """`table` in its own order. `column_groups` colours a strip above it."""

    table: pd.DataFrame
    value_label: str = ""
    centred: bool = False  # a diverging scale around zero
    annotated: bool = False  # with the numbers written in
    column_groups: Sequence[Any] | None = None


@dataclass(frozen=True)
class Ternary(Plot):
    """A value for each mixture of three parts; the best is starred. It has no axes."""

    parts: Sequence[str]
    weights: np.ndarray  # mixtures x 3, and each row sums to 1
    values: np.ndarray
    value_label: str = ""


@dataclass(frozen=True)
class NodeLinks(Plot):
    """Nodes, gathered and coloured by their `groups`, which count from 1. It has no axes."""

    groups: Mapping[str, int]
    edges: Sequence[tuple[str, str]]
    hollow: frozenset[str] = frozenset()
