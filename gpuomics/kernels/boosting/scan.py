"""The two passes that serve a tile of targets at once: over the samples, and along a feature."""

import math
from typing import Any

import numpy as np

from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.boosting.arrays import (
    ABSENT,
    NODE_BITS,
    OUT_OF_BAG,
    TILE,
    BoostedTargets,
    BoostingRules,
    NonZeros,
    Tiles,
)
from gpuomics.kernels.boosting.draws import drawn_feature, lottery
from gpuomics.kernels.draws import draw


def begin_tree(
    item: int,
    tiles: Tiles,
    targets: BoostedTargets,
    sample_keys: Any,
    rules: BoostingRules,
    tree: int,
) -> None:
    """Subtract the last tree from the residuals, draw the next bag, and sum up its root."""
    tile, first = item // (TILE // WIDTH), np.uint64(item % (TILE // WIDTH) * WIDTH)
    keys, step = local_array(WIDTH, np.uint32), local_array(WIDTH, np.float32)
    count, total = local_array(WIDTH, np.int32), local_array(WIDTH, np.int32)
    oob_count, oob_total = local_array(WIDTH, np.int32), local_array(WIDTH, np.int32)
    for lane in range(WIDTH):
        target = max(tiles.target[tile, 0, first + np.uint64(lane)], 0)
        keys[lane] = np.uint32(draw(targets.key[target], tree) >> np.uint64(32))
        count[lane] = total[lane] = oob_count[lane] = oob_total[lane] = 0
    in_bag_below = np.int32(rules.subsample * 2**24)
    residuals, rounded, labels = tiles.residual[tile], tiles.rounded[tile], tiles.label[tile]
    steps, label = tiles.step[tile], local_array(WIDTH, np.int32)
    whole = local_array(WIDTH, np.int32)
    # Each loop over the lanes writes to one outside array at most, or it would not vectorise.
    for sample in range(np.uint64(len(sample_keys))):
        sample_key = sample_keys[sample]
        for lane in range(WIDTH):
            label[lane] = labels[sample, first + np.uint64(lane)]
        for lane in range(WIDTH):
            step[lane] = steps[np.uint64(label[lane] & NODE_BITS), first + np.uint64(lane)]
        for lane in range(WIDTH):
            step[lane] = residuals[sample, first + np.uint64(lane)] - step[lane]
        for lane in range(WIDTH):
            residuals[sample, first + np.uint64(lane)] = step[lane]
        for lane in range(WIDTH):
            whole[lane] = nearest(step[lane])
        for lane in range(WIDTH):
            known = label[lane] < np.int32(ABSENT)
            drawn = lottery(keys[lane], sample_key) < in_bag_below
            bag = np.int32(0) if drawn else np.int32(OUT_OF_BAG)
            label[lane] = bag if known else np.int32(ABSENT)
        for lane in range(WIDTH):
            in_bag, unseen = label[lane] == np.int32(0), label[lane] == np.int32(OUT_OF_BAG)
            count[lane] = np.int32(count[lane] + np.int32(in_bag))
            total[lane] = np.int32(total[lane] + (whole[lane] if in_bag else np.int32(0)))
            oob_count[lane] = np.int32(oob_count[lane] + np.int32(unseen))
            oob_total[lane] = np.int32(oob_total[lane] + (whole[lane] if unseen else np.int32(0)))
        for lane in range(WIDTH):
            rounded[sample, first + np.uint64(lane)] = whole[lane]
        for lane in range(WIDTH):
            labels[sample, first + np.uint64(lane)] = label[lane]
    for lane in range(WIDTH):
        place = first + np.uint64(lane)
        tiles.count[tile, 0, place], tiles.total[tile, 0, place] = count[lane], total[lane]
        tiles.count[tile, OUT_OF_BAG, place] = oob_count[lane]
        tiles.total[tile, OUT_OF_BAG, place] = oob_total[lane]


def scan_feature(
    item: int, tiles: Tiles, features: NonZeros, per_node: int, key: Any, tree: int, depth: int
) -> None:
    """The best `cut_gain` of one drawn feature in one node."""
    group, first = item // (TILE // WIDTH), np.uint64(item % (TILE // WIDTH) * WIDTH)
    tile, row = group // (per_node << depth), group % (per_node << depth)
    node, turn = row // per_node, tree * per_node + row % per_node
    n_features, scratch = len(features.starts) // 2, local_array(1, np.int32)
    feature = drawn_feature(key, (1 << depth) + node, turn, n_features, scratch)
    size, mean = local_array(WIDTH, np.int32), local_array(WIDTH, np.int32)
    count, excess = local_array(WIDTH, np.int32), local_array(WIDTH, np.int32)
    best = local_array(WIDTH, np.float32)
    for lane in range(WIDTH):
        size[lane], best[lane] = tiles.count[tile, node, first + np.uint64(lane)], 0
        mean[lane] = rounded_mean(tiles.total[tile, node, first + np.uint64(lane)], size[lane])
    rounded, labels, wanted = tiles.rounded[tile], tiles.label[tile], np.int32(np.uint8(node))
    for side in range(2 * feature, 2 * feature + 2):
        for lane in range(WIDTH):
            count[lane] = excess[lane] = 0
        for entry in range(np.uint64(features.starts[side]), np.uint64(features.starts[side + 1])):
            sample = features.samples[entry]
            for lane in range(WIDTH):
                inside = np.int32(labels[sample, first + np.uint64(lane)]) == wanted
                centred = np.int32(rounded[sample, first + np.uint64(lane)] - mean[lane])
                count[lane] = np.int32(count[lane] + np.int32(inside))
                excess[lane] = np.int32(excess[lane] + (centred if inside else np.int32(0)))
            if features.ends_run[entry]:
                for lane in range(WIDTH):
                    gain = cut_gain(excess[lane], count[lane], size[lane])
                    best[lane] = gain if gain > best[lane] else best[lane]
    for lane in range(WIDTH):
        tiles.gain[tile, row, first + np.uint64(lane)] = best[lane]


@helper
def nearest(value: Any) -> Any:
    """A float32 as the nearest int32."""
    return np.int32(value + (np.float32(0.5) if value > 0 else np.float32(-0.5)))


@helper
def rounded_mean(total: Any, size: Any) -> Any:
    """Of a node's integer residuals."""
    return np.int32(math.floor(np.float64(total) / np.float64(max(size, 1)) + 0.5))


@helper
def cut_gain(excess: Any, count: Any, size: Any) -> Any:
    """The fall in squared error, over `size`, from setting `count` samples apart.

    `excess` is their sum above the node's mean. The result is 0 or NaN if a side is empty.
    """
    rest, above = np.int32(size - count), np.float32(excess)
    gain = above * above / (np.float32(count) * np.float32(rest))
    return gain if rest > 0 else np.float32(0)
