"""A heat map of chosen features, arranged by the samples' classes."""

import numpy as np
import pandas as pd

from gpuomics.results.plots import Heatmap
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.scale import z_scores


def class_heat_map(
    title: str, caption: str, data: Matrix, codes: np.ndarray, classes: np.ndarray | pd.Index
) -> Heatmap:
    """Show z-scores, with samples grouped by class and features by the class where they peak."""
    order = np.argsort(codes, kind="stable")
    shown = z_scores(data.take_samples(order)).frame()
    highest = shown.groupby(codes[order]).mean().fillna(-np.inf).to_numpy().argmax(axis=0)
    return Heatmap(
        title,
        caption,
        "samples",
        "",
        shown.T.iloc[np.argsort(highest, kind="stable")],
        "z-score",
        centred=True,
        column_groups=classes[codes[order]].tolist(),
        name="heat_map",
    )
