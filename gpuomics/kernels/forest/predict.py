"""Prediction from finished forests."""

from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.forest.arrays import Forests


def predict(backend: Backend, forests: Forests, x: Array, in_bag: Array | None = None) -> Array:
    """Each forest's mean prediction, targets x samples, for `x` of features x samples.

    With `in_bag` (trees x samples, or one row for all), a tree is left out for the samples where
    it is positive, and a sample that no tree is left for gets NaN.
    """
    xp = backend.xp
    sizes = forests.tree_size.ravel().astype(np.int64)
    roots = (xp.cumsum(sizes) - sizes).reshape(forests.tree_size.shape)
    predictions = xp.empty((len(roots), x.shape[1]), np.float64)
    if in_bag is None:
        in_bag = xp.zeros((1, x.shape[1]), np.uint16)
    backend.launch(predict_sample, predictions.size, forests, roots, x, in_bag, predictions)
    return predictions


def predict_sample(
    item: int, forests: Forests, roots: Any, x: Any, in_bag: Any, predictions: Any
) -> None:
    """Average one target's trees for one sample."""
    target, sample = item // x.shape[1], item % x.shape[1]
    summed, voters = 0.0, 0
    for tree in range(roots.shape[1]):
        if in_bag[min(target * roots.shape[1] + tree, len(in_bag) - 1), sample] > 0:
            continue
        root = node = np.uint64(roots[target, tree])
        while forests.child[node] > 0:
            goes_right = x[np.uint32(forests.feature[node]), sample] > forests.value[node]
            node = root + np.uint64(forests.child[node]) + np.uint64(goes_right)
        summed += forests.value[node]
        voters += 1
    predictions[target, sample] = summed / voters if voters > 0 else np.nan
