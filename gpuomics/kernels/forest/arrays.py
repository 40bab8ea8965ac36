"""The arrays that forest kernels share."""

from typing import NamedTuple

from gpuomics.backend import Array

MAX_SAMPLES = 65_535
UNLIMITED_DEPTH = MAX_SAMPLES

# A node's state.
NEW, WAITING, CUT_FOUND, SPLIT, LEAF = range(5)


class Rules(NamedTuple):
    """How trees grow, in scikit-learn's meaning, resolved to integers."""

    n_estimators: int
    max_depth: int
    max_features: int
    min_samples_leaf: int
    bootstrap: int


class Features(NamedTuple):
    """The feature matrix and its sort orders, features x samples."""

    values: Array
    order: Array  # samples by rising value
    rank: Array  # how many samples have a lower value
    varying: Array  # the features that are not constant


class Targets(NamedTuple):
    """A row per forest."""

    values: Array  # NaN where missing
    order: Array  # samples by rising value, missing ones last
    observed: Array  # how many are not missing
    key: Array


class Trees(NamedTuple):
    """Trees being grown, a row each."""

    size: Array  # nodes so far
    key: Array
    weight: Array  # how often each sample was drawn
    members: Array  # drawn samples, grouped by node and sorted by target within it
    spare: Array
    column: Array  # the open node's (weight, residual) x samples, zero for other samples


class Nodes(NamedTuple):
    """Trees x nodes. Children follow their parent, the right one directly after the left."""

    state: Array
    depth: Array
    start: Array  # the node's range in `members`
    end: Array
    total: Array  # its summed weight
    scale: Array  # fixed-point units per unit of the target
    gain: Array  # of the best cut so far, in those units
    feature: Array
    cut: Array  # samples with a lower rank go left
    value: Array
    child: Array


class Forests(NamedTuple):
    """Finished trees, their nodes laid end to end."""

    tree_size: Array  # targets x trees
    feature: Array
    value: Array  # a split's threshold (values up to it go left), or a leaf's prediction
    child: Array  # the left child's place within the tree; 0 in a leaf
    importance: Array  # the split's share of its tree's decrease in squared error
