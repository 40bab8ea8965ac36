"""The votes of classification trees, and the layout in which such trees are stored."""

from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.forest.arrays import Forests
from gpuomics.kernels.forest.predict import Descent, block_of, descend, start_descent
from gpuomics.kernels.panel.trees import ClassTrees
from gpuomics.tables.arrays import to_host


def vote(backend: Backend, trees: ClassTrees, x: Array, fold: Array, n_classes: int) -> Array:
    """Forests x classes x samples: summed shares, for `x` of folds x features x samples."""
    votes = backend.xp.zeros((len(fold), n_classes, x.shape[2]), np.float64)
    items, descent = start_descent(backend, len(fold), x.shape[2])
    backend.launch(sum_leaves, items, trees, x, fold, descent, votes)
    return votes


def sum_leaves(
    item: int, trees: ClassTrees, x: Any, folds: Any, descent: Descent, votes: Any
) -> None:
    """Send a block of samples down one forest's trees, and add up their leaves' shares."""
    forest, first, reached, moving = block_of(item, descent)
    per_forest = len(trees.size) // len(folds)
    for tree in range(forest * per_forest, (forest + 1) * per_forest):
        for sample in range(len(moving)):
            moving[sample] = sample
        nodes = trees.feature[tree], trees.threshold[tree], trees.child[tree]
        descend(nodes, x[folds[forest]], first, reached, moving, len(moving))
        for sample in range(len(reached)):
            for at in range(trees.start[tree, reached[sample]], trees.end[tree, reached[sample]]):
                code = trees.members[tree, at]
                votes[forest, code, first + np.uint64(sample)] += trees.shares[tree, at]


def by_class(trees: ClassTrees, n_classes: int) -> Forests:
    """One forest on the host, as a forest per class: the same trees, with that class's shares."""
    size, feature, threshold, child, start, end, members, shares = map(to_host, trees)
    tree, node = used = np.nonzero(np.arange(child.shape[1]) < size[:, None])
    values = np.tile(np.where(child[used] > 0, threshold[used], 0.0), (n_classes, 1))
    held = np.where(child[used] > 0, 0, (end[used] - start[used]).astype(int))
    leaf = np.repeat(np.arange(len(node)), held)
    at = tree[leaf], start[used][leaf] + np.arange(len(leaf)) - (held.cumsum() - held)[leaf]
    values[members[at], leaf] = shares[at]
    feature, child = (
        np.tile(field[used].astype(np.int32), n_classes) for field in (feature, child)
    )
    no_importance = np.zeros(values.size, np.float32)
    return Forests(np.tile(size, (n_classes, 1)), feature, values.ravel(), child, no_importance)


def from_classes(forests: Forests) -> ClassTrees:
    """The inverse of `by_class`."""
    size = forests.tree_size[0]
    used, values = np.arange(size.max()) < size[:, None], forests.value.reshape(-1, size.sum())

    def by_tree(field: np.ndarray, filled: np.ndarray, dtype: type) -> np.ndarray:
        rows: np.ndarray = np.zeros(filled.shape, dtype)
        rows[filled] = field[: filled.sum()]
        return rows

    child = by_tree(forests.child, used, np.uint32)
    leaf, code = np.nonzero((values != 0).T & (child[used] == 0)[:, None])
    held = by_tree(np.bincount(leaf, minlength=size.sum()), used, np.uint32)
    end = held.cumsum(axis=1, dtype=np.uint32)
    listed = np.arange(end.max()) < end[:, -1:]
    return ClassTrees(
        size=size,
        feature=by_tree(forests.feature, used, np.uint32),
        threshold=by_tree(values[0], used, np.float64),
        child=child,
        start=end - held,
        end=end,
        members=by_tree(code, listed, np.uint32),
        shares=by_tree(values[code, leaf], listed, np.float64),
    )
