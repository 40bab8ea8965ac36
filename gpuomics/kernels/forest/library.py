"""Forests fitted one at a time by cuML or scikit-learn, and exported to our own arrays."""

from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.estimators import fit_estimator
from gpuomics.kernels.forest.arrays import UNLIMITED_DEPTH, Forests, Rules
from gpuomics.tables.arrays import move, to_host


def grow_with_library(backend: Backend, x: Array, y: Array, keys: Array, rules: Rules) -> Forests:
    """As `grow`, for `x` of samples x features."""
    xp = backend.xp
    trees: list[Forests] = []
    for row, key in enumerate(to_host(keys)):
        observed = xp.flatnonzero(~xp.isnan(y[row]))
        if len(observed) == 0:
            trees += [_empty_tree()] * rules.n_estimators
            continue
        forest = fit_estimator(
            backend,
            "forest_regressor",
            x[observed],
            y[row][observed],
            n_estimators=rules.n_estimators,
            max_depth=None if rules.max_depth == UNLIMITED_DEPTH else rules.max_depth,
            max_features=rules.max_features,
            min_samples_leaf=rules.min_samples_leaf,
            bootstrap=bool(rules.bootstrap),
            random_state=int(key) >> 33,
        )
        trees += [export_tree(estimator.tree_) for estimator in forest.estimators_]
    forests = Forests(*(move(np.concatenate(field), xp) for field in zip(*trees, strict=True)))
    return forests._replace(tree_size=forests.tree_size.reshape(len(y), -1))


def export_tree(tree: Any) -> Forests:
    """One scikit-learn tree, renumbered so that siblings are neighbours."""
    splits = np.flatnonzero(tree.children_left >= 0)
    left, right = tree.children_left[splits], tree.children_right[splits]
    order = np.concatenate([[0], np.column_stack([left, right]).ravel()])
    feature, child = np.zeros((2, tree.node_count), np.int32)
    feature[splits], child[splits] = tree.feature[splits], 2 * np.arange(len(splits)) + 1
    value = tree.value[:, 0, 0].copy()
    value[splits] = _float64_threshold(tree.threshold[splits])
    error = tree.impurity * tree.weighted_n_node_samples  # NaN from cuML, which does not keep it
    importance = np.zeros(tree.node_count, np.float32)
    decrease = error[splits] - error[left] - error[right]
    importance[splits] = decrease / (decrease.sum() or 1)
    size = np.array([tree.node_count], np.int32)
    return Forests(size, feature[order], value[order], child[order], importance[order])


def _float64_threshold(threshold: np.ndarray) -> np.ndarray:
    """The libraries round a value to float32 before comparing; this decides alike without."""
    below = threshold.astype(np.float32)
    below = np.where(below > threshold, np.nextafter(below, -np.inf), below)
    return np.asarray((below.astype(np.float64) + np.nextafter(below, np.inf)) / 2)


def _empty_tree() -> Forests:
    zero = np.zeros(1, np.int32)
    return Forests(zero + 1, zero, np.full(1, np.nan), zero, np.zeros(1, np.float32))
