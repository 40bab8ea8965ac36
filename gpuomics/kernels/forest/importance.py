"""Out-of-bag permutation importance. Only the features that a tree uses are touched."""

from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import helper
from gpuomics.kernels.draws import below, draw
from gpuomics.kernels.forest.arrays import Forests
from gpuomics.kernels.forest.features import sample_type


def permutation_importance(
    backend: Backend, forests: Forests, x: Array, y: Array, keys: Array, in_bag: Array
) -> Array:
    """Per node: the rise in its tree's mean squared out-of-bag error once its feature is shuffled.

    A feature that a tree uses twice is credited to the first of those nodes.
    """
    xp = backend.xp
    ends = xp.cumsum(forests.tree_size.ravel().astype(np.int64))
    unseen = xp.empty((len(ends), 2, x.shape[1]), sample_type(x.shape[1]))
    rises = xp.zeros(len(forests.value), np.float64)
    backend.launch(permute_tree, len(ends), forests, ends, x, y, keys, in_bag, unseen, rises)
    return rises


def permute_tree(
    tree: int,
    forests: Forests,
    ends: Any,
    x: Any,
    y: Any,
    keys: Any,
    in_bag: Any,
    unseen: Any,
    rises: Any,
) -> None:
    """Pair each out-of-bag sample with a random other, and lend it one feature at a time."""
    target, number = tree // forests.tree_size.shape[1], tree % forests.tree_size.shape[1]
    root, key = ends[tree] - forests.tree_size[target, number], draw(~keys[target], number)
    samples, donors = unseen[tree, 0], unseen[tree, 1]
    count = 0
    for sample in range(x.shape[1]):
        if in_bag[tree, sample] == 0 and y[target, sample] == y[target, sample]:
            samples[count] = donors[count] = sample
            if count > 0:  # Sattolo's shuffle: no sample is its own donor
                other = below(draw(key, count), count)
                donors[count], donors[other] = donors[other], donors[count]
            count += 1
    if count < 2:
        return
    pairs = (samples[:count], donors[:count])
    before = squared_error(forests, root, x, y[target], pairs, -1)
    for node in range(root, ends[tree]):
        first = forests.child[node] > 0
        for earlier in range(root, node if first else root):
            if forests.child[earlier] > 0 and forests.feature[earlier] == forests.feature[node]:
                first = False
        if first:
            after = squared_error(forests, root, x, y[target], pairs, forests.feature[node])
            rises[node] = (after - before) / count


@helper
def squared_error(forests: Forests, root: Any, x: Any, y: Any, pairs: Any, shuffled: Any) -> Any:
    samples, donors = pairs
    summed = 0.0
    for place in range(len(samples)):
        node = root
        while forests.child[node] > 0:
            feature = forests.feature[node]
            source = donors[place] if feature == shuffled else samples[place]
            node = root + forests.child[node] + (x[feature, source] > forests.value[node])
        summed += (forests.value[node] - y[samples[place]]) ** 2
    return summed
