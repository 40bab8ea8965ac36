"""The work item that searches every feature for many nodes at once, a node per lane.

All nodes share a feature's sort order, so lanes walk it together. A cut beats the gain g when
excess^2 > g weight (total - weight). Scale the excess by 1 / sqrt(g), and that says: the point
(weight - total / 2, excess) lies outside a circle of radius total / 2. Each sample is a step of
two 16-bit integers, so a vector of lanes costs an add, a multiply-add and a maximum per sample.
Only a path that leaves its circle is walked again, exactly.

Rounding never hides a cut. With u units per unit of weight, the excess is scaled by
(u + 1) / sqrt(g). Each step is off by at most 1 and the steps sum to zero, so a path is off by
at most the smaller side's size, which is at most sqrt(weight (total - weight)): the spare unit
covers it. The radius is below 2^14 and a step below 2^15, so a step that overflows still lands
outside. The path also passes between equal values, which only costs an exact walk.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array
from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.draws import draw, place_in_shuffle
from gpuomics.kernels.forest.advance import node_key
from gpuomics.kernels.forest.arrays import CUT_FOUND, Features, Nodes, Rules, Targets, Trees
from gpuomics.kernels.forest.cuts import NO_CUT, fill_column, nearest_whole
from gpuomics.kernels.forest.walk import walk_feature

WARP = 32
LARGEST_RADIUS = 2**14 - 1
LARGEST_STEP = 2**15 - 1
ALWAYS, NEVER = -1, 2**31 - 1


class Lanes(NamedTuple):
    """The nodes to scan."""

    tree: Array
    node: Array
    luck: Array  # of the best feature so far; the luckier of two that tie wins
    column: Array  # lanes x (weight, residual) x samples
    steps: Array  # flat: tiles x samples x lanes of a tile x (weight, residual)


@helper
def tile_lanes(width: Any) -> Any:
    """A tile holds an item's lanes or, on the GPU, a warp's: its threads read neighbours."""
    return max(width, WARP)


def scan_nodes(
    item: int,
    features: Features,
    targets: Targets,
    trees: Trees,
    nodes: Nodes,
    rules: Rules,
    lanes: Lanes,
) -> None:
    """Improve on the cuts that `WIDTH` waiting nodes hold, until each has the best."""
    origin = local_array((WIDTH, 2), np.int16)
    point = local_array((WIDTH, 2), np.int16)
    farthest = local_array(WIDTH, np.int32)
    limit = local_array(WIDTH, np.int32)
    escaped = local_array(WIDTH, np.int32)
    n_samples, first, tile = features.order.shape[1], item * WIDTH, tile_lanes(WIDTH)
    steps = lanes.steps[2 * (first // tile * n_samples * tile + first % tile) :]

    for lane in range(WIDTH):
        origin[lane, 0] = origin[lane, 1] = 0
        limit[lane] = NEVER
    for lane in range(min(WIDTH, len(lanes.tree) - first)):
        tree, node = lanes.tree[first + lane], lanes.node[first + lane]
        members = trees.members[tree, nodes.start[tree, node] : nodes.end[tree, node]]
        y, total = targets.values[tree // rules.n_estimators], nodes.total[tree, node]
        column = lanes.column[first + lane]
        fill_column(column, members, trees.weight[tree], y, total, nodes.scale[tree, node])
        origin[lane, 0], limit[lane] = lay_path(
            first + lane, steps[2 * lane :], trees, nodes, lanes
        )
        nodes.state[tree, node] = CUT_FOUND

    for feature in features.varying:
        for lane in range(WIDTH):
            point[lane, 0], point[lane, 1] = origin[lane, 0], origin[lane, 1]
            farthest[lane] = 0
        for sample in features.order[feature]:
            row = np.uint32(np.uint32(sample) * np.uint32(2 * tile))
            for lane in range(WIDTH):
                x = np.int16(point[lane, 0] + steps[row + np.uint64(2 * lane)])
                y = np.int16(point[lane, 1] + steps[row + np.uint64(2 * lane + 1)])
                point[lane, 0], point[lane, 1] = x, y
                distance = np.int32(np.int32(x) * np.int32(x) + np.int32(y) * np.int32(y))
                farthest[lane] = max(farthest[lane], distance)
        escapes = np.int32(0)
        for lane in range(WIDTH):
            escaped[lane] = farthest[lane] > limit[lane]
            escapes = np.int32(escapes + escaped[lane])
        lane = -1
        for _ in range(escapes):
            lane += 1
            while not escaped[lane]:
                lane += 1
            if confirm(first + lane, feature, features, trees, nodes, rules, lanes):
                limit[lane] = lay_path(first + lane, steps[2 * lane :], trees, nodes, lanes)[1]


@helper
def lay_path(lane: Any, steps: Any, trees: Trees, nodes: Nodes, lanes: Lanes) -> tuple[Any, Any]:
    """Write a lane's steps for its best gain so far. Returns its start and its squared radius."""
    tree, node, column = lanes.tree[lane], lanes.node[lane], lanes.column[lane]
    total, gain = np.int32(nodes.total[tree, node]), nodes.gain[tree, node]
    half_unit = LARGEST_RADIUS // total
    radius = half_unit * total
    if radius == 0 or gain == 0:
        return -radius, ALWAYS
    scale = (2 * half_unit + 1.001) / math.sqrt(gain)
    excess = reached = longest = 0.0
    for sample in trees.members[tree, nodes.start[tree, node] : nodes.end[tree, node]]:
        # Rounding the running sum, not each step, makes the path end exactly on the circle.
        excess += column[1, sample]
        step = nearest_whole(excess * scale) - reached
        reached += step
        longest = max(longest, abs(step))
        row = np.uint32(sample) * np.uint32(2 * tile_lanes(WIDTH))
        steps[row] = np.int16(2 * half_unit * column[0, sample])
        steps[row + np.uint32(1)] = np.int16(max(-LARGEST_STEP, min(LARGEST_STEP, step)))
    return -radius, radius * radius if longest <= LARGEST_STEP else ALWAYS


@helper
def confirm(
    lane: Any,
    feature: Any,
    features: Features,
    trees: Trees,
    nodes: Nodes,
    rules: Rules,
    lanes: Lanes,
) -> Any:
    """Walk one feature exactly, and keep its cut if it wins. Returns whether the gain rose."""
    tree, node = lanes.tree[lane], lanes.node[lane]
    key, n_features = node_key(tree, node, trees, nodes), np.int32(len(features.order))
    if (
        rules.max_features < n_features
        and place_in_shuffle(np.int32(feature), key, n_features) >= rules.max_features
    ):
        return False
    members = trees.members[tree, nodes.start[tree, node] : nodes.end[tree, node]]
    held, total, leaf = nodes.gain[tree, node], nodes.total[tree, node], rules.min_samples_leaf
    gain, cut = walk_feature(features, feature, lanes.column[lane], members, total, leaf, held)
    luck = draw(~key, feature)
    if gain == NO_CUT or (gain == held and luck <= lanes.luck[lane]):
        return False
    nodes.gain[tree, node], lanes.luck[lane] = gain, luck
    nodes.feature[tree, node], nodes.cut[tree, node] = feature, cut
    return gain > held
