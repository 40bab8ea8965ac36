"""What the labels add: which of them shape the data, and which layer of a swap is the wrong one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from gpuomics.analyses.qc.layer import Layer
from gpuomics.errors import InputError
from gpuomics.io.annotations.labels import by_sample, is_cls
from gpuomics.io.reader import Reader
from gpuomics.io.sources import Source
from gpuomics.io.text.table import read_table
from gpuomics.results.result import Dropped
from gpuomics.stats.covariates import is_numeric
from gpuomics.stats.fdr import benjamini_hochberg
from gpuomics.tables.align import match_samples
from gpuomics.tables.names import examples

LEAST_CLASS = 5
LEAST_ODDS = 10.0
"""Each layer must favour its side of a swap by these odds, before either is blamed."""
_ASSOCIATIONS = ["label", "layer", "measure", "explained", "p", "share_of_variance"]


def read_columns(
    reader: Reader, labels: Source, names: Sequence[str] | None, dropped: Dropped
) -> list[pd.Series]:
    """The columns that are named or, by default, all that can be read."""
    if names or is_cls(labels):
        return [reader.label(labels, name) for name in dict.fromkeys(names or ["class"])]
    columns = []
    for heading in by_sample(read_table(labels, reader.settings_for(labels).sheet)).columns[1:]:
        try:
            columns.append(reader.label(labels, str(heading)))
        except InputError as error:  # one untidy column should not stop a check of the samples
            dropped.add("label", [heading], str(error))
    return columns


def for_samples(columns: list[pd.Series], samples: pd.Index, dropped: Dropped) -> list[pd.Series]:
    """In the order of `samples`, with gaps. Quantities become floats, and classes stay text."""
    usable, shared = [], False
    for column in columns:
        places = match_samples(samples, column.index).places
        own = column.iloc[places[places >= 0]].set_axis(samples[places >= 0])
        levels, shared = own.nunique(), shared or len(own) > 0
        if is_numeric(own) and (3 * levels > len(own) or (own.astype(float) % 1 != 0).any()):
            own = own.astype(float)
        if levels < 2 or (own.dtype.kind != "f" and levels == len(own)):
            dropped.add("label", [column.name], "it has one value, or another for every sample")
        else:
            usable.append(own.reindex(samples))
    if columns and not shared:
        raise InputError(
            f"The labels name none of the samples. They have {examples(columns[0].index)}; the "
            f"data have {examples(samples)}."
        )
    return usable


def associations(layers: Sequence[Layer], columns: Sequence[pd.Series]) -> pd.DataFrame:
    """How much of each measure each label explains (adjusted R squared), with an F test."""
    rows = []
    for column in columns:
        for layer in layers:
            shares = {f"pc{number}": share for number, share in enumerate(layer.shares, 1)}
            for measure in ("missing", "loading", *shares):
                fit = _explained(layer.measures[measure], column.reindex(layer.measures.index))
                rows.append((column.name, layer.name, measure, *fit, shares.get(measure, np.nan)))
    table = pd.DataFrame(rows, columns=_ASSOCIATIONS).set_index("label")
    table.insert(4, "q", benjamini_hochberg(table["p"].to_numpy(float)))
    return table


def _explained(values: pd.Series, column: pd.Series) -> tuple[float, float]:
    known = column.notna() & values.notna()
    values, column = values[known] - values[known].mean(), column[known]
    terms = min(column.nunique() - 1, 1 if column.dtype.kind == "f" else len(column))
    spare = len(values) - terms - 1
    if terms < 1 or spare < 1 or values.nunique() < 2:
        return np.nan, np.nan
    if column.dtype.kind == "f":
        r2 = float(values.corr(column) ** 2)
    else:
        r2 = float((values.groupby(column).transform("mean") ** 2).sum() / (values**2).sum())
    f = r2 / terms / (max(1 - r2, 1e-15) / spare)
    return max(1 - (1 - r2) * (len(values) - 1) / spare, 0.0), float(fdtrc(terms, spare, f))


def wrong_layer(
    ring: pd.Index, layers: Sequence[Layer], columns: Sequence[pd.Series], unsound: set[str]
) -> tuple[str, str] | None:
    """The layer in which a swap happened, and the label that shows it. None if none does.

    In `ring`, each sample's RNA matches the next one's protein. A label shows the swap if one
    layer's profiles fit their own labels, and the other's fit those of their partners. A batch
    leaves its mark in one layer only, and so decides nothing.
    """
    verdicts: dict[str, str] = {}
    for column in columns:
        if column.dtype.kind == "f" or column[ring].isna().any():
            continue
        classes = column[~column.index.isin(unsound)]
        odds = {}
        for layer, step in zip(layers, (-1, 1), strict=True):
            partners = np.roll(ring, step)
            odds[layer.name] = sum(
                _log_odds(layer, sample, column[sample], column[partner], classes)
                for sample, partner in zip(ring, partners, strict=True)
            )
        if min(odds.values()) < -np.log(LEAST_ODDS) and max(odds.values()) > np.log(LEAST_ODDS):
            verdicts.setdefault(min(odds, key=odds.__getitem__), str(column.name))
    return next(iter(verdicts.items())) if len(verdicts) == 1 else None


def _log_odds(layer: Layer, sample: str, own: str, other: str, classes: pd.Series) -> float:
    """Return the log odds that `sample` belongs to the class `own` rather than to `other`.

    They follow from where the sample lies between the two classes' means.
    """
    classes = classes.reindex(layer.measures.index)
    first, second = (layer.directions[(classes == name).to_numpy(bool)] for name in (own, other))
    if own == other or min(len(first), len(second)) < LEAST_CLASS:
        return 0.0
    # Each member is scored without itself, so that the classes seem no further apart than they are.
    margins = [
        (members @ members.sum(axis=0) - (members**2).sum(axis=1)) / (len(members) - 1)
        - members @ others.mean(axis=0)
        for members, others in ((first, second), (second, first))
    ]
    high, low = margins[0].mean(), -margins[1].mean()
    direction = layer.directions[layer.measures.index.get_loc(sample)]
    place = direction @ (first.mean(axis=0) - second.mean(axis=0))
    variance = max((margins[0].var(ddof=1) + margins[1].var(ddof=1)) / 2, 1e-12)
    return float(max(high - low, 0) * (place - (high + low) / 2) / variance)
