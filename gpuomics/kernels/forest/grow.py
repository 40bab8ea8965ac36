"""Grow a batch of forests: trees advance on their own, and meet for scans."""

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.forest.advance import advance_tree
from gpuomics.kernels.forest.arrays import WAITING, Features, Forests, Nodes, Rules, Targets, Trees
from gpuomics.kernels.forest.scan import Lanes, scan_nodes, tile_lanes

DRAWN_LANES = 32
SORTED_CELLS = 2**20
SCANNED_CELLS = {"numpy": 2**18, "cupy": 2**26}
"""Lanes x samples of one scan: on the CPU they stay in cache, on the GPU they fill the device."""

_NODE_TYPES = Nodes(
    state=np.int8,
    depth=np.int32,
    start=np.int32,
    end=np.int32,
    total=np.float64,
    scale=np.float64,
    gain=np.float64,
    feature=np.int32,
    cut=np.int32,
    value=np.float64,
    child=np.int32,
)


def sort_features(backend: Backend, values: Array) -> Features:
    """Sort `values` (features x samples) once, for every tree of every forest."""
    xp = backend.xp
    n_features, n_samples = values.shape
    order, rank = xp.empty(values.shape, np.uint16), xp.empty(values.shape, np.uint16)
    step = max(1, SORTED_CELLS // n_samples)
    for start in range(0, n_features, step):
        order[start : start + step] = xp.argsort(values[start : start + step], axis=1)
    backend.launch(rank_feature, n_features, values, order, rank)
    return Features(values, order, rank, xp.flatnonzero(rank.max(axis=1)).astype(np.uint32))


def rank_feature(feature: int, values: Array, order: Array, rank: Array) -> None:
    """Equal values all take the place of the first of them."""
    first = 0
    for place in range(order.shape[1]):
        sample = order[feature, place]
        if values[feature, sample] > values[feature, order[feature, first]]:
            first = place
        rank[feature, sample] = first


def grow(
    backend: Backend, features: Features, y: Array, keys: Array, rules: Rules
) -> tuple[Forests, Array]:
    """A forest for each row of `y` (targets x samples, NaN where missing), seeded by its key.

    Also returns how often each tree drew each sample.
    """
    xp = backend.xp
    n_trees, n_samples = len(y) * rules.n_estimators, y.shape[1]
    order = xp.argsort(y, axis=1, kind="stable").astype(np.uint16)
    targets = Targets(y, order, (~xp.isnan(y)).sum(axis=1), keys)
    trees = Trees(
        size=xp.zeros(n_trees, np.int32),
        key=xp.empty(n_trees, np.uint64),
        weight=xp.zeros((n_trees, n_samples), np.uint16),
        members=xp.empty((n_trees, n_samples), np.uint16),
        spare=xp.empty((n_trees, n_samples), np.uint16),
        column=xp.zeros((n_trees, 2, n_samples), np.float64),
    )
    shape = (n_trees, _most_nodes(n_samples, rules))
    nodes = Nodes(*(xp.zeros(shape, dtype) for dtype in _NODE_TYPES))
    state = (features, targets, trees, nodes, rules)
    while True:
        backend.launch(advance_tree, n_trees, *state, width=DRAWN_LANES)
        tree, node = xp.nonzero(nodes.state == WAITING)
        if len(tree) == 0:
            return _pack(backend, trees, nodes, len(y)), trees.weight
        tile = tile_lanes(backend.width)
        step = tile * max(1, SCANNED_CELLS[backend.name] // (tile * n_samples))
        for start in range(0, len(tree), step):
            lanes = _lanes(
                backend, tree[start : start + step], node[start : start + step], n_samples
            )
            backend.launch(scan_nodes, -(-len(lanes.tree) // backend.width), *state, lanes)


def working_bytes_per_forest(n_samples: int, rules: Rules) -> int:
    """An upper bound on the working memory of `grow`, and on what it returns."""
    per_node = sum(np.dtype(dtype).itemsize for dtype in _NODE_TYPES) + 48
    scanned = min(2 ** min(rules.max_depth - 1, 30), max(1, n_samples // 16))
    return rules.n_estimators * (
        n_samples * (22 + 20 * scanned) + _most_nodes(n_samples, rules) * per_node
    )


def stored_bytes_per_forest(n_samples: int, rules: Rules) -> int:
    """About the most that a finished forest takes. A bootstrap draws 63% of the samples."""
    drawn = n_samples * 2 // 3 + 1 if rules.bootstrap else n_samples
    return rules.n_estimators * (4 + 20 * _most_nodes(drawn, rules))


def _most_nodes(n_samples: int, rules: Rules) -> int:
    leaves = min(2 ** min(rules.max_depth, 30), n_samples // rules.min_samples_leaf)
    return int(2 * max(leaves, 1) - 1)


def _lanes(backend: Backend, tree: Array, node: Array, n_samples: int) -> Lanes:
    xp, tile = backend.xp, tile_lanes(backend.width)
    # The cut that a node brings along was drawn fairly among its ties, so none outdraws it.
    luck = xp.full(len(tree), 2**64 - 1, np.uint64)
    column = xp.zeros((len(tree), 2, n_samples), np.float64)
    steps = backend.aligned_zeros(-(-len(tree) // tile) * tile * n_samples * 2, np.int16)
    return Lanes(tree.astype(np.int32), node.astype(np.int32), luck, column, steps)


def _pack(backend: Backend, trees: Trees, nodes: Nodes, n_targets: int) -> Forests:
    xp = backend.xp
    ends = xp.cumsum(trees.size)
    n_nodes = int(ends[-1])
    forests = Forests(
        tree_size=trees.size.reshape(n_targets, -1),
        feature=xp.empty(n_nodes, np.int32),
        value=xp.empty(n_nodes, np.float64),
        child=xp.empty(n_nodes, np.int32),
        importance=xp.empty(n_nodes, np.float32),
    )
    backend.launch(pack_tree, len(ends), nodes, trees.size, ends, forests)
    return forests


def pack_tree(tree: int, nodes: Nodes, sizes: Array, ends: Array, forests: Forests) -> None:
    """Copy one tree's nodes to their place, with gains as shares of the tree's."""
    root, explained = ends[tree] - sizes[tree], 0.0
    for node in range(sizes[tree]):
        if nodes.child[tree, node] > 0:
            to_root_units = nodes.scale[tree, 0] / nodes.scale[tree, node]
            nodes.gain[tree, node] *= to_root_units * to_root_units / nodes.total[tree, node]
            explained += nodes.gain[tree, node]
    for node in range(sizes[tree]):
        forests.feature[root + node] = nodes.feature[tree, node]
        forests.value[root + node] = nodes.value[tree, node]
        forests.child[root + node] = nodes.child[tree, node]
        forests.importance[root + node] = nodes.gain[tree, node] / explained if explained else 0.0
