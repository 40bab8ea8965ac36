"""Prediction from finished forests."""

from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, local_array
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
    count = len(roots) * -(-x.shape[1] // backend.width)
    backend.launch(predict_samples, count, forests, roots, x, in_bag, predictions)
    return predictions


def predict_samples(
    item: int, forests: Forests, roots: Any, x: Any, in_bag: Any, predictions: Any
) -> None:
    """Average one target's trees for `WIDTH` samples, which take turns so that no load waits."""
    summed = local_array(WIDTH, np.float64)
    voters = local_array(WIDTH, np.int32)
    reached = local_array(WIDTH, np.uint64)
    moving = local_array(WIDTH, np.uint32)
    blocks = (x.shape[1] + WIDTH - 1) // WIDTH
    target, first = item // blocks, np.uint32(item % blocks * WIDTH)
    lanes = min(WIDTH, x.shape[1] - np.int64(first))
    for lane in range(lanes):
        summed[lane], voters[lane] = 0.0, 0
    for tree in range(roots.shape[1]):
        root = np.uint64(roots[target, tree])
        drawn = in_bag[min(target * roots.shape[1] + tree, len(in_bag) - 1), first:]
        count = np.uint32(0)
        for lane in range(lanes):
            reached[lane], moving[count] = root, lane
            count = np.uint32(count + (drawn[lane] == 0))
        while count > 0:
            before, count = count, np.uint32(0)
            for place in range(before if forests.child[root] > 0 else 0):
                own = moving[np.uint32(place)]
                node = reached[own]
                goes_right = x[np.uint32(forests.feature[node]), first + own] > forests.value[node]
                node = root + np.uint64(forests.child[node]) + np.uint64(goes_right)
                reached[own], moving[count] = node, own
                count = np.uint32(count + (forests.child[node] > 0))
        for lane in range(lanes):
            leaf = forests.value[reached[lane]]
            summed[lane] += leaf if drawn[lane] == 0 else 0.0
            voters[lane] += drawn[lane] == 0
    for lane in range(lanes):
        mean = summed[lane] / voters[lane] if voters[lane] > 0 else np.nan
        predictions[target, np.int64(first) + lane] = mean
