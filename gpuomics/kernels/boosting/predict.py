"""Apply boosted trees."""

from typing import Any

from gpuomics.kernels.boosting.arrays import BoostedTrees


def sum_trees(item: int, trees: BoostedTrees, starts: Any, x: Any, sums: Any) -> None:
    """One target's trees, from `starts[target]` on, for one column of features x samples."""
    target, sample = item // x.shape[1], item % x.shape[1]
    total = 0.0
    for tree in range(starts[target], starts[target + 1]):
        label, bit = 0, 1
        while bit < trees.value.shape[1]:
            node = bit - 1 + label
            if trees.feature[tree, node] >= 0:
                greater = x[trees.feature[tree, node], sample] > trees.threshold[tree, node]
                label += bit if greater == trees.moves_greater[tree, node] else 0
            bit *= 2
        total += trees.value[tree, label]
    sums[target, sample] = total
