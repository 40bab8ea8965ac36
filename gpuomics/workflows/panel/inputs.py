"""What `mrmr` and `ifs` share: checking the classes, and describing the ranking's method."""

from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.arrays import namespace, to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples
from gpuomics.workflows.classes import refuse_continuous
from gpuomics.workflows.result import Dropped
from gpuomics.workflows.samples import with_labels

MOST_OBVIOUS_STATES = 5


def with_classes(data: Matrix, labels: pd.Series, dropped: Dropped) -> tuple[Matrix, pd.Series]:
    """The samples that have a class and any value. Labels that are no classes are refused."""
    data, labels = with_labels(data, labels, dropped)
    measured = data.observed(axis=1) > 0
    if not measured.all():
        dropped.add("sample", data.samples[~measured], "all its values are missing")
        data, labels = data.take_samples(np.flatnonzero(measured)), labels[measured]
    classes = np.sort(labels.unique())
    if len(classes) < 2:
        raise InputError(
            f"The samples of {data.source} have {len(classes)} class(es) of {labels.name!r} "
            f"({examples(classes)}). Choose a column with at least two."
        )
    refuse_continuous(labels)
    return data, labels


def looks_discrete(data: Matrix) -> bool:
    """Whether the whole table holds just a few different whole numbers."""
    xp = namespace(data.values)
    for part in (data.values[:1], data.values):  # the first sample settles most tables
        levels = to_host(xp.unique(part[~xp.isnan(part)]))
        if len(levels) > MOST_OBVIOUS_STATES or (levels != levels.round()).any():
            return False
    return True


def ranking_methods(model: Any) -> str:
    """How an `MRMR` or a `PanelClassifier` ranks."""
    if model.bins is not None:
        states = f"Each feature was cut into {model.bins} quantile bins."
    elif model.threshold is None:
        states = "The values were taken as discrete states."
    else:
        states = (
            f"Each feature was cut into three states, at {model.threshold:g} standard "
            "deviation(s) either side of its mean."
        )
    score = "minus" if model.scheme == "mid" else "divided by"
    missing = {"skip": "carried no information", "state": "formed a state of their own"}
    return (
        f"{states} Missing values {missing[model.missing]}. Features were ranked by mRMR "
        f"({model.scheme.upper()}; Peng, Long and Ding 2005): mutual information with the class, "
        f"{score} the mean mutual information with the features already chosen."
    )


def drop_constants(data: Matrix, constant: np.ndarray, dropped: Dropped) -> None:
    """List the features that cannot be ranked."""
    empty = data.observed() == 0
    dropped.add("feature", data.features[empty], "all its values are missing")
    dropped.add("feature", data.features[constant & ~empty], "constant once discretised")
