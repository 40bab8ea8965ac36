"""Boost a batch of targets, tree by tree, until each has stopped."""

from typing import Any

import numpy as np

from gpuomics.backend import Backend
from gpuomics.kernels.boosting.arrays import (
    ABSENT,
    TILE,
    BoostedTargets,
    BoostedTrees,
    BoostingRules,
    NonZeros,
    Tiles,
)
from gpuomics.kernels.boosting.scan import begin_tree, scan_feature
from gpuomics.kernels.boosting.split import split_nodes
from gpuomics.tables.arrays import Array, to_host

TREES_BETWEEN_CHECKS = 8


def boost(
    backend: Backend,
    features: NonZeros,
    residuals: Array,
    keys: tuple[Any, Array, Array],
    own_feature: Array,
    rules: BoostingRules,
    keep_trees: bool,
) -> tuple[BoostedTargets, BoostedTrees]:
    """Each target's trees and importances, in the units of `residuals`.

    Args:
        residuals: Targets x samples, centred, and scaled so that a row's absolute values sum to at
            most 2**29. NaN is missing.
        keys: One for the draws of features, one per target, and a 32-bit one per sample.
    """
    xp, count = backend.xp, len(residuals)
    key, target_keys, sample_keys = keys
    targets = BoostedTargets(
        target_keys,
        own_feature,
        n_trees=xp.zeros(count, np.int32),
        growing=xp.ones(count, bool),
        improvements=xp.zeros((count, max(rules.window, 1))),
        importance=xp.zeros((count, len(features.starts) // 2)),
    )
    nodes = (count, rules.most_trees if keep_trees else 1, 2**rules.depth - 1)
    trees = BoostedTrees(
        xp.full(nodes, -1, np.int32),
        xp.zeros(nodes),
        xp.zeros(nodes, bool),
        xp.zeros((*nodes[:2], 2**rules.depth), np.float32),
    )
    missing = xp.isnan(residuals)
    rows = (
        xp.arange(count, dtype=np.int32)[:, None],
        xp.where(missing, 0, residuals).astype(np.float32),
        missing.astype(np.uint8) * np.uint8(ABSENT),
        xp.zeros((count, 2**rules.depth), np.float32),
    )
    tiles, in_slots = _tiled(backend, rows, rules), np.arange(count)
    per_tile, per_node = TILE // min(TILE, backend.width), rules.features_per_node
    for tree in range(rules.most_trees):
        if rules.window and tree >= rules.window and tree % TREES_BETWEEN_CHECKS == 0:
            slots = np.flatnonzero(to_host(targets.growing)[in_slots])
            if not len(slots):
                break
            if len(slots) <= (len(tiles.target) - 1) * TILE:  # stopped targets leave their lanes
                tile, lane = map(xp.asarray, np.divmod(slots, TILE))
                tiles = _tiled(backend, tuple(array[tile, :, lane] for array in tiles[:4]), rules)
                in_slots = in_slots[slots]
        items = len(tiles.target) * per_tile
        backend.launch(begin_tree, items, tiles, targets, sample_keys, rules, tree, width=TILE)
        for depth in range(rules.depth):
            scans, where = items * per_node * 2**depth, (key, tree, depth)
            backend.launch(scan_feature, scans, tiles, features, per_node, *where, width=TILE)
            backend.launch(
                split_nodes, len(in_slots), tiles, targets, features, trees, rules, *where, width=1
            )
    return targets, trees


def working_bytes(n_samples: int, n_features: int, rules: BoostingRules, keep_trees: bool) -> int:
    """Per target, with the copies that are made when tiles are packed anew."""
    gains = 4 * rules.features_per_node * 2 ** (rules.depth - 1)
    return int(40 * n_samples + 16 * n_features + 2 * gains + 2 * keep_trees * tree_bytes(rules))


def tree_bytes(rules: BoostingRules) -> int:
    """Per target, if it grows all the trees that it may."""
    return (17 << rules.depth) * rules.most_trees


def _tiled(backend: Backend, rows: tuple[Array, ...], rules: BoostingRules) -> Tiles:
    """`rows` are the first four fields of `Tiles`, with a row per target."""
    xp, n_tiles = backend.xp, -(-len(rows[0]) // TILE)
    kept = []
    for array, padding in zip(rows, (-1, 0, ABSENT, 0), strict=True):
        padded = xp.full((n_tiles * TILE, array.shape[1]), padding, array.dtype)
        padded[: len(array)] = array
        kept.append(backend.aligned_zeros(padded.size, array.dtype).reshape(n_tiles, -1, TILE))
        kept[-1][...] = padded.reshape(n_tiles, TILE, -1).transpose(0, 2, 1)
    drawn = rules.features_per_node * 2 ** (rules.depth - 1)
    target, residual, label, step = kept
    return Tiles(
        target,
        residual,
        label,
        step,
        rounded=backend.aligned_zeros(residual.size, np.int32).reshape(residual.shape),
        count=xp.zeros((n_tiles, ABSENT, TILE), np.int32),
        total=xp.zeros((n_tiles, ABSENT, TILE), np.int32),
        gain=xp.empty((n_tiles, drawn, TILE), np.float32),
    )
