"""What each target does alone: split its nodes at their best cuts, and finish its tree."""

from typing import Any

import numpy as np

from gpuomics.backend.items import helper, local_array
from gpuomics.kernels.boosting.arrays import (
    ABSENT,
    NODE_BITS,
    OUT_OF_BAG,
    TILE,
    BoostedTargets,
    BoostedTrees,
    BoostingRules,
    NonZeros,
    Tiles,
)
from gpuomics.kernels.boosting.draws import drawn_feature
from gpuomics.kernels.boosting.scan import cut_gain, rounded_mean
from gpuomics.kernels.draws import draw


def split_nodes(
    slot: int,
    tiles: Tiles,
    targets: BoostedTargets,
    features: NonZeros,
    trees: BoostedTrees,
    rules: BoostingRules,
    key: Any,
    tree: int,
    depth: int,
) -> None:
    """Split one target's nodes at `depth`. `trees` keeps only the last if it has room for one."""
    tile, lane = slot // TILE, slot % TILE
    target = tiles.target[tile, 0, lane]
    if target < 0 or not targets.growing[target]:
        return
    labels, rounded = tiles.label[tile, :, lane], tiles.rounded[tile, :, lane]
    count, total = tiles.count[tile, :, lane], tiles.total[tile, :, lane]
    gains, scratch = tiles.gain[tile, :, lane], local_array(1, np.int32)
    per_node, bit = rules.features_per_node, 1 << depth
    stored, in_bag = min(tree, trees.feature.shape[1] - 1), 0
    for node in range(bit):
        in_bag += count[node]
    for node in range(bit):
        best, chosen, luck = np.float32(0), -1, np.uint64(0)
        for turn in range(tree * per_node, (tree + 1) * per_node):
            gain = gains[node * per_node + turn - tree * per_node]
            if gain >= best and gain > 0:
                feature = drawn_feature(key, bit + node, turn, len(features.starts) // 2, scratch)
                # Equal gains are common in small nodes. Each target settles them by its own lot.
                lot = draw(draw(targets.key[target], turn), bit + node)
                if feature != targets.own_feature[target] and (gain > best or lot > luck):
                    best, chosen, luck = gain, feature, lot
        for child in range(node + bit, ABSENT, OUT_OF_BAG):
            count[child] = total[child] = 0
        trees.feature[target, stored, bit - 1 + node] = chosen
        if chosen >= 0:
            targets.importance[target, chosen] += np.float64(best) * count[node] / in_bag
            side, threshold = _cut(features, chosen, labels, rounded, node, count, total, best)
            trees.threshold[target, stored, bit - 1 + node] = threshold
            trees.moves_greater[target, stored, bit - 1 + node] = side % 2 == 0
            for entry in range(features.starts[side], features.starts[side + 1]):
                if (features.values[entry] > threshold) != (side % 2 == 0):
                    break
                sample = features.samples[entry]
                label = np.int64(labels[sample])
                if label & (ABSENT | NODE_BITS) == node:
                    count[label], count[label + bit] = count[label] - 1, count[label + bit] + 1
                    total[label] -= rounded[sample]
                    total[label + bit] += rounded[sample]
                    labels[sample] = label + bit
    if depth == rules.depth - 1:
        _finish(tiles.step[tile, :, lane], count, total, targets, target, rules, tree)
        for leaf in range(2 * bit):
            trees.value[target, stored, leaf] = tiles.step[tile, leaf, lane]


@helper
def _cut(
    features: NonZeros,
    feature: Any,
    labels: Any,
    rounded: Any,
    node: Any,
    counts: Any,
    totals: Any,
    best: Any,
) -> Any:
    """The list whose cut gains `best`, and the threshold: halfway to the node's next value."""
    size, mean = counts[node], rounded_mean(totals[node], counts[node])
    side, last, following, non_zeros = -1, 0.0, 0.0, np.int64(0)
    innermost = local_array(2, np.float64)
    for own in range(2):
        count, excess, innermost[own] = np.int32(0), np.int32(0), 0.0
        for entry in range(
            features.starts[2 * feature + own], features.starts[2 * feature + own + 1]
        ):
            sample, value = features.samples[entry], features.values[entry]
            if labels[sample] == node:
                if side < 0 and value != innermost[own] and cut_gain(excess, count, size) == best:
                    side, last, following = own, innermost[own], value
                    break
                count, excess = np.int32(count + 1), np.int32(excess + rounded[sample] - mean)
                innermost[own] = value
        if following != 0:
            break
        if side < 0 and cut_gain(excess, count, size) == best:
            side, last = own, innermost[own]
        non_zeros += count
    if following == 0 and non_zeros == size:  # the next value lies beyond zero
        following = innermost[1 - side]
    threshold = last / 2 + following / 2
    # Rounding must not put the greater value on the threshold, which counts as below it.
    return 2 * feature + side, threshold if threshold < max(last, following) else min(
        last, following
    )


@helper
def _finish(
    step: Any,
    count: Any,
    total: Any,
    targets: BoostedTargets,
    target: Any,
    rules: BoostingRules,
    tree: Any,
) -> None:
    """Give each leaf its step, and stop once recent trees have not helped out of bag."""
    improvement, out_of_bag = 0.0, 0
    for leaf in range(len(step)):
        step[leaf] = rules.learning_rate * total[leaf] / max(count[leaf], 1)
        # The squared error of the same samples, before and after this tree.
        unseen, taken = count[OUT_OF_BAG + leaf], np.float64(step[leaf])
        improvement += taken * (2.0 * total[OUT_OF_BAG + leaf] - unseen * taken)
        out_of_bag += unseen
    targets.n_trees[target] = tree + 1
    if rules.window:
        targets.improvements[target, tree % rules.window] = improvement / max(out_of_bag, 1)
        recent = 0.0
        for place in range(rules.window):
            recent += targets.improvements[target, place]
        if tree + 1 >= rules.window and recent <= 0:
            targets.growing[target] = False
