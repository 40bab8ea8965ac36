"""What `mrmr` and `ifs` share: describing the ranking, and listing constant features."""

from typing import Any

import numpy as np

from gpuomics.results.result import Dropped
from gpuomics.tables.matrix import Matrix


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
        f"({model.scheme.upper()}; Peng, Long and Ding, 2005): mutual information with the class, "
        f"{score} the mean mutual information with the features already chosen."
    )


def drop_constants(data: Matrix, constant: np.ndarray, dropped: Dropped) -> None:
    """List the features that cannot be ranked."""
    empty = data.observed() == 0
    dropped.add("feature", data.features[empty], "all its values are missing")
    dropped.add("feature", data.features[constant & ~empty], "constant once discretised")
