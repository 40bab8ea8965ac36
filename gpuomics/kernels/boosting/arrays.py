"""The arrays that boosting works on.

Targets stand side by side in tiles, so that one walk along a feature serves a whole tile. Sums
of residuals are taken in integers. They are then exact, and the same on every device.
"""

from typing import NamedTuple

from gpuomics.tables.arrays import Array

TILE = 32
MOST_DEPTH = 6

# A sample's label names its node: bit d is set if the split at depth d moved it. So the samples
# that a split does not move, such as a sparse feature's zeros, need not be touched.
NODE_BITS, OUT_OF_BAG, ABSENT = 63, 64, 128


class BoostingRules(NamedTuple):
    """A `window` of 0 never stops early."""

    most_trees: int
    depth: int
    features_per_node: int
    learning_rate: float
    subsample: float
    window: int


class NonZeros(NamedTuple):
    """Two lists per feature, each from the outside towards zero: positive values, then negative."""

    starts: Array  # of list 2 * feature + side
    samples: Array
    values: Array
    ends_run: Array  # whether the list's next value differs, so that a cut fits after this one


class Tiles(NamedTuple):
    """Tiles x rows x `TILE`. A row is a sample, a node or a drawn feature."""

    target: Array  # one row: the place in the batch, or -1 for padding
    residual: Array
    label: Array
    step: Array  # per leaf: what the last tree predicts
    rounded: Array  # the residuals as integers
    count: Array  # per label, so a node's samples in and out of the bag are counted apart
    total: Array  # per label: the sum of `rounded`
    gain: Array  # per node of this depth and drawn feature


class BoostedTargets(NamedTuple):
    """A row per target of the batch."""

    key: Array
    own_feature: Array  # which it may not use, or -1
    n_trees: Array
    growing: Array
    improvements: Array  # out of bag, of the last `window` trees
    importance: Array  # per feature


class BoostedTrees(NamedTuple):
    """The last axis holds the nodes, depth by depth and in order of their labels, or the leaves."""

    feature: Array  # -1 if the node does not split
    threshold: Array
    moves_greater: Array  # whether it moves the samples above the threshold, or else the others
    value: Array  # per leaf
