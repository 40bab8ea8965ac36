"""What a workflow returns. It says what to show; `report` decides how."""

from collections.abc import Iterable, Mapping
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
    """Points, with the line y = x if `diagonal`."""

    x: np.ndarray
    y: np.ndarray
    diagonal: bool = False


class Dropped:
    """Every sample or feature that was left out, with the reason."""

    def __init__(self) -> None:
        self._rows: list[tuple[str, str, str]] = []

    def add(self, kind: str, names: Iterable[Any], reason: str) -> None:
        """Record `names`, of a `kind` such as "sample"."""
        self._rows += [(str(name), kind, reason) for name in names]

    def table(self) -> pd.DataFrame:
        """A row per name."""
        return pd.DataFrame(self._rows, columns=["name", "kind", "reason"]).set_index("name")


@dataclass
class Result:
    """Tables, summary and model, and what the report needs to explain them."""

    title: str
    answer: str  # the main finding, in a sentence or two
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]  # by file name, without its extension
    methods: str
    dropped: Dropped = field(default_factory=Dropped)
    figures: list[Figure] = field(default_factory=list)
    excerpts: dict[str, pd.DataFrame] = field(default_factory=dict)  # short tables, by heading
    model: Any = None
