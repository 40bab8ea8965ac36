"""What a workflow returns. It says what to show; `report` decides how."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Figure:
    """A plot. `caption` tells the reader how to read it."""

    title: str
    caption: str
    x_label: str
    y_label: str


@dataclass(frozen=True)
class Histogram(Figure):
    """One outline per named set of values."""

    values: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Scatter(Figure):
    """Points, coloured by their `groups`, with the line y = x if `diagonal`."""

    x: np.ndarray
    y: np.ndarray
    diagonal: bool = False
    groups: Sequence[Any] | None = None


@dataclass(frozen=True)
class Lines(Figure):
    """Named curves as (x, y), or as (x, y, low, high) with a band. `mark` is a vertical line."""

    curves: Mapping[str, tuple[np.ndarray, ...]]
    mark: float | None = None
    points: Mapping[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


@dataclass(frozen=True)
class Bars(Figure):
    """A horizontal bar per row of `table` and, side by side, per column."""

    table: pd.DataFrame


@dataclass(frozen=True)
class Heatmap(Figure):
    """`table` in its own order. `column_groups` colours a strip above it."""

    table: pd.DataFrame
    value_label: str = ""
    centred: bool = False  # a diverging scale around zero
    annotated: bool = False  # with the numbers written in
    column_groups: Sequence[Any] | None = None


@dataclass(frozen=True)
class Ternary(Figure):
    """A value for each mixture of three parts; the best is starred. It has no axes."""

    parts: Sequence[str]
    weights: np.ndarray  # mixtures x 3, and each row sums to 1
    values: np.ndarray
    value_label: str = ""


@dataclass(frozen=True)
class Network(Figure):
    """Nodes, gathered and coloured by their `groups`, which count from 1. It has no axes."""

    groups: Mapping[str, int]
    edges: Sequence[tuple[str, str]]
    hollow: frozenset[str] = frozenset()


class Dropped:
    """Every sample or feature that was left out, with the reason."""

    def __init__(self) -> None:
        self._rows: list[tuple[str, str, str]] = []

    def add(self, kind: str, names: Iterable[Any], reason: str) -> None:
        """Record `names`, of a `kind` such as "sample"."""
        self._rows += [(str(name), kind, reason) for name in names]

    def copy(self) -> "Dropped":
        """A record that can grow without changing this one."""
        other = Dropped()
        other._rows = list(self._rows)
        return other

    def table(self) -> pd.DataFrame:
        """A row per name."""
        return pd.DataFrame(self._rows, columns=["name", "kind", "reason"]).set_index("name")


@dataclass
class Result:
    """Tables, summary and model, and what the report needs to explain them."""

    title: str
    answer: str  # the main finding, in a sentence or two
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]  # by file name; ".tsv" is added unless it ends in ".parquet"
    methods: str
    dropped: Dropped = field(default_factory=Dropped)
    figures: list[Figure] = field(default_factory=list)
    excerpts: dict[str, pd.DataFrame] = field(default_factory=dict)  # short tables, by heading
    model: Any = None
    texts: dict[str, str] = field(default_factory=dict)  # files that are not TSV, by name
