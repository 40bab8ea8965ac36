"""The work item that grows one tree, until it is finished or all its open nodes need a scan."""

import math
from typing import Any

import numpy as np

from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.draws import below, draw, shuffle
from gpuomics.kernels.forest.arrays import (
    CUT_FOUND,
    LEAF,
    NEW,
    SPLIT,
    WAITING,
    Features,
    Nodes,
    Rules,
    Targets,
    Trees,
)
from gpuomics.kernels.forest.counting import SLOTS, rank_of_cut, sort_by_counting
from gpuomics.kernels.forest.cuts import NO_CUT, fill_column, fixed_point_scale, ideal_cut
from gpuomics.kernels.forest.walk import walk_feature


def advance_tree(
    tree: int, features: Features, targets: Targets, trees: Trees, nodes: Nodes, rules: Rules
) -> None:
    """Plant the tree if it is new, then settle and split every node that needs no scan."""
    if trees.size[tree] == 0:
        plant(tree, targets, trees, nodes, rules)
    node = 0
    while node < trees.size[tree]:
        state = nodes.state[tree, node]
        if state == NEW:
            state = open_node(tree, node, features, targets, trees, nodes, rules)
        if state == CUT_FOUND:
            split_node(tree, node, features, trees, nodes)
            state = SPLIT
        nodes.state[tree, node] = state
        node += 1


@helper
def node_key(tree: Any, node: Any, trees: Trees, nodes: Nodes) -> Any:
    """No two nodes of a tree have the same range, whatever order they were numbered in."""
    start, end = np.int64(nodes.start[tree, node]), np.int64(nodes.end[tree, node])
    return draw(trees.key[tree], ((start + 1) << 32) + end)


@helper
def plant(tree: Any, targets: Targets, trees: Trees, nodes: Nodes, rules: Rules) -> None:
    """Draw the tree's samples from those that its target was observed in, and make the root."""
    target = tree // rules.n_estimators
    key = draw(targets.key[target], tree % rules.n_estimators)
    weight, candidates = trees.weight[tree], trees.spare[tree]
    observed = 0
    for sample in range(len(weight)):
        if targets.values[target, sample] == targets.values[target, sample]:
            candidates[observed] = sample
            observed += 1
    for turn in range(observed):
        weight[candidates[below(draw(key, turn), observed) if rules.bootstrap else turn]] += 1
    drawn = 0
    for sample in targets.order[target]:
        trees.members[tree, drawn] = sample
        drawn += weight[sample] > 0
    trees.key[tree], trees.size[tree], nodes.end[tree, 0] = key, 1, drawn


@helper
def open_node(
    tree: Any,
    node: Any,
    features: Features,
    targets: Targets,
    trees: Trees,
    nodes: Nodes,
    rules: Rules,
) -> Any:
    """Give a new node its mean and look for its cut. Returns its state."""
    target = tree // rules.n_estimators
    y, weight, column = targets.values[target], trees.weight[tree], trees.column[tree]
    members = trees.members[tree, nodes.start[tree, node] : nodes.end[tree, node]]
    if len(members) == 0:
        nodes.value[tree, node] = np.nan
        return LEAF
    lowest = y[members[0]]
    total = summed = 0.0
    for sample in members:
        total += weight[sample]
        summed += weight[sample] * (y[sample] - lowest)
    nodes.value[tree, node] = lowest + summed / total
    spread = y[members[len(members) - 1]] - lowest
    too_small = len(members) < 2 * rules.min_samples_leaf
    if spread == 0 or too_small or nodes.depth[tree, node] == rules.max_depth:
        return LEAF

    scale = fixed_point_scale(spread, total)
    nodes.total[tree, node], nodes.scale[tree, node] = total, scale
    fill_column(column, members, weight, y, total, scale)
    key = node_key(tree, node, trees, nodes)
    gain, feature, cut, settled = try_drawn_features(
        features, column, members, total, targets.observed[target], key, rules
    )
    for sample in members:
        column[0, sample] = column[1, sample] = 0.0
    if gain == NO_CUT:
        return LEAF
    nodes.gain[tree, node] = gain
    nodes.feature[tree, node], nodes.cut[tree, node] = feature, cut
    return CUT_FOUND if settled else WAITING


@helper
def draws_worth_trying(size: Any, smaller: Any, observed: Any, count: Any, rules: Rules) -> Any:
    """How many features to try one by one before leaving the node to the scan.

    The costs are rough CPU cycles. They decide which tie wins, so they must not vary by machine.
    """
    scan_cost = np.int64(observed) * (count // 12 + 20)
    affordable = scan_cost // min(5 * size + 20, 2 * np.int64(observed))
    if rules.max_features <= affordable:
        return rules.max_features
    # Two in every C(size, smaller) features happen to make the ideal cut.
    arrangements = 1
    for chosen in range(smaller):
        arrangements = arrangements * (size - chosen) // (chosen + 1)
        if arrangements > affordable:
            return 1
    return affordable if smaller >= rules.min_samples_leaf else 1


@helper
def try_drawn_features(
    features: Features, column: Any, members: Any, total: Any, observed: Any, key: Any, rules: Rules
) -> tuple[Any, Any, Any, Any]:
    """Try features in the node's own random order, so that the first of tied ones is a fair draw.

    Returns the gain, feature and rank of the best cut, and whether the search is over. As in
    scikit-learn, it goes on past `max_features` until some feature admits a cut.
    """
    drawn = local_array(WIDTH, np.int32)
    gains = local_array(WIDTH, np.float64)
    lefts = local_array(WIDTH, np.int64)
    n_features, n_samples = features.order.shape
    size, leaf = len(members), rules.min_samples_leaf
    ideal, smaller = ideal_cut(column, members, total)
    budget = draws_worth_trying(size, smaller, observed, n_features, rules)
    # Both searches give the same cut, so this choice may depend on the device.
    walking_cost = min(budget, WIDTH) * min(4 * n_samples, 24 * math.sqrt(n_samples))
    counting = budget > 1 and size <= SLOTS and size * (size // 2 + 40) < walking_cost

    best, feature, cut, tried = NO_CUT, 0, 0, 0
    done = False
    while not done:
        # A small node soon meets its ideal cut, so its first lanes are filled sparingly.
        wanted = budget - tried if tried < budget else n_features - tried
        count = min(WIDTH, wanted, 4 * size + tried)
        shuffle(drawn, WIDTH, tried, key, np.int32(n_features))
        if counting:
            sort_by_counting(features, drawn, count, column, members, total, leaf, gains, lefts)
        for lane in range(count):
            if counting:
                gain, where = gains[lane], lefts[lane]
            else:
                gain, where = walk_feature(
                    features, drawn[lane], column, members, total, leaf, best
                )
            if gain > best:
                best, feature, cut = gain, drawn[lane], where
            tried += 1
            done = best == ideal or tried == n_features or (tried >= budget and best != NO_CUT)
            if done:
                break
    if counting and best != NO_CUT:
        cut = rank_of_cut(features.rank[feature], members, cut)
    return best, feature, cut, best == ideal or tried >= rules.max_features


@helper
def split_node(tree: Any, node: Any, features: Features, trees: Trees, nodes: Nodes) -> None:
    """Set the threshold, partition the members without reordering them, and add the children."""
    feature, cut = nodes.feature[tree, node], nodes.cut[tree, node]
    rank, members, spare = features.rank[feature], trees.members[tree], trees.spare[tree]
    start, end = nodes.start[tree, node], nodes.end[tree, node]
    middle, moved = np.int64(start), 0
    last_left, first_right = np.int64(0), np.int64(2**32)
    for sample in members[start:end]:
        own = np.int64(rank[sample])
        goes_left = own < cut
        members[middle] = spare[moved] = sample
        middle += goes_left
        moved += not goes_left
        # A sample's number rides below its rank, which spares a look at the sort order.
        tagged = (own << 16) + np.int64(sample)
        last_left = max(last_left, tagged if goes_left else last_left)
        first_right = min(first_right, first_right if goes_left else tagged)
    for place in range(moved):
        members[middle + place] = spare[place]

    low = features.values[feature, last_left & 0xFFFF]
    high = features.values[feature, first_right & 0xFFFF]
    halfway = low / 2 + high / 2
    nodes.value[tree, node] = halfway if halfway < high else low

    child = trees.size[tree]
    trees.size[tree], nodes.child[tree, node] = child + 2, child
    nodes.start[tree, child], nodes.end[tree, child] = start, middle
    nodes.start[tree, child + 1], nodes.end[tree, child + 1] = middle, end
    nodes.depth[tree, child] = nodes.depth[tree, child + 1] = nodes.depth[tree, node] + 1
