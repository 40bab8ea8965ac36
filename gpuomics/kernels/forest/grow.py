"""Grow a batch of forests: trees advance on their own, and meet for scans."""

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.forest.advance import advance_tree, plant_tree
from gpuomics.kernels.forest.arrays import (
    END,
    REAL_FIELDS,
    WAITING,
    WHOLE_FIELDS,
    Forests,
    GrowingTrees,
    Nodes,
    Rules,
    Targets,
)
from gpuomics.kernels.forest.features import Features, sample_type
from gpuomics.kernels.forest.finish import finish
from gpuomics.kernels.forest.scan import scan, scan_bytes
from gpuomics.kernels.forest.search import LANES


def grow(
    backend: Backend,
    features: Features,
    y: Array,
    keys: Array,
    rules: Rules,
    barred: Array | None = None,
) -> tuple[Forests, Array]:
    """A forest for each row of `y` (targets x samples, NaN where missing), seeded by its key.

    `barred` gives each target a feature that it may not split on, or -1. Also returns how often
    each tree drew each sample.
    """
    xp = backend.xp
    n_trees, n_samples = by_sample = len(y) * rules.n_estimators, y.shape[1]
    sample = sample_type(n_samples)
    order = xp.argsort(y, axis=1, kind="stable").astype(sample)
    barred = xp.full(len(y), -1) if barred is None else barred
    barred = xp.where(barred < 0, len(features.rank), barred).astype(np.int32)
    targets = Targets(y, order, (~xp.isnan(y)).sum(axis=1), keys, barred)
    trees = GrowingTrees(
        size=xp.empty(n_trees, np.int32),
        key=xp.empty(n_trees, np.uint64),
        weight=xp.zeros(by_sample, np.uint16),
        members=xp.empty(by_sample, sample),
        column=xp.zeros((*by_sample, 2), np.float64),
        rounded=xp.empty(by_sample, np.int32),
        chosen=xp.empty(by_sample, sample),
        spare=xp.empty(by_sample, sample),
    )
    drawn = xp.empty(n_trees, np.int32)
    backend.launch(plant_tree, n_trees, targets, trees, rules, drawn)
    shape = (n_trees, _most_nodes(int(drawn.max()), rules))
    nodes = Nodes(
        state=xp.zeros(shape, np.int8),
        whole=xp.zeros((*shape, WHOLE_FIELDS), np.int32),
        real=xp.zeros((*shape, REAL_FIELDS), np.float64),
    )
    nodes.whole[:, 0, END] = drawn
    while True:
        backend.launch(advance_tree, n_trees, features, targets, trees, nodes, rules, width=LANES)
        tree, node = xp.nonzero(nodes.state == WAITING)
        if len(tree) == 0:
            return finish(backend, features, y, trees, nodes), trees.weight
        scan(backend, tree, node, features, targets, trees, nodes, rules)


def working_bytes_per_forest(n_samples: int, rules: Rules) -> int:
    """About the most memory that `grow` takes, with what it returns."""
    per_node = 1 + 4 * WHOLE_FIELDS + 8 * REAL_FIELDS + 48
    per_sample = 22 + 3 * np.dtype(sample_type(n_samples)).itemsize
    per_tree = n_samples * per_sample + _usual_most_nodes(n_samples, rules) * per_node
    return rules.n_estimators * per_tree + scan_bytes(rules.n_estimators, n_samples)


def stored_bytes_per_forest(n_samples: int, rules: Rules) -> int:
    """About the most that a finished forest takes."""
    return rules.n_estimators * (4 + 20 * _usual_most_nodes(n_samples, rules))


def _usual_most_nodes(n_samples: int, rules: Rules) -> int:
    """A bootstrap draws 63% of the samples."""
    return _most_nodes(n_samples * 2 // 3 + 1 if rules.bootstrap else n_samples, rules)


def _most_nodes(n_samples: int, rules: Rules) -> int:
    leaves = min(2 ** min(rules.max_depth, 30), n_samples // rules.min_samples_leaf)
    return int(2 * max(leaves, 1) - 1)
