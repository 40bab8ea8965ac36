"""Several features of one name become one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.tables.arrays import is_sparse, to_host
from gpuomics.tables.sparse import by_column

RULES = ("most-complete", "mean", "sum", "first", "error")


def merge_duplicates(
    values: Any, names: pd.Index, rule: str, labels: Sequence[str]
) -> tuple[Any, np.ndarray]:
    """`values` with a column per name, and the places of the columns that stand for them.

    `labels` tell the columns apart. Only the rule "first" depends on their order.
    """
    repeated = np.flatnonzero(names.duplicated(keep=False))
    if is_sparse(values):  # only the repeated columns are made dense
        from scipy.sparse import hstack

        single = np.delete(np.arange(len(names)), repeated)
        part = values[:, repeated].toarray().astype(float), names[repeated]
        merged, places = merge_duplicates(
            *part, rule, [labels[place] for place in repeated.tolist()]
        )
        places = np.concatenate([single, repeated[places]])
        joined = by_column(hstack([values[:, single], by_column(merged)], "csc"))
        return joined[:, np.argsort(places)], np.sort(places)
    values = to_host(values)
    groups = [repeated[rows] for rows in repeated_places(names[repeated])]
    kept = np.ones(len(names), bool)
    kept[repeated] = False
    chosen = [
        max(group, key=lambda place: _merit(values[:, place], labels[place]))
        if rule == "most-complete"
        else group[0]
        for group in groups
    ]
    kept[chosen] = True
    places = np.flatnonzero(kept)
    merged = values.take(places, axis=1)
    if rule in ("mean", "sum"):
        for group, column in zip(groups, np.searchsorted(places, chosen), strict=True):
            members = np.sort(values[:, group], axis=1)
            count = (~np.isnan(members)).sum(axis=1)
            divisor = np.where(count > 0, count if rule == "mean" else 1, np.nan)
            merged[:, column] = np.nansum(members, axis=1) / divisor
    return merged, places


def repeated_places(names: pd.Index) -> list[np.ndarray]:
    """For each name, where it stands."""
    return list(pd.Series(0, names).groupby(level=0, sort=False).indices.values())


def _merit(column: np.ndarray, label: str) -> tuple[int, bool, float, str, list[float]]:
    """The most values; then a single protein before a group; then the highest abundance."""
    known = sorted(column[~np.isnan(column)].tolist())
    return len(known), ";" not in label, math.fsum(known), label, known
