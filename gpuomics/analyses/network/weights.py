"""Each method's weights for all edges, as targets x regulators."""

from typing import Any

import numpy as np

from gpuomics.analyses.network.evidence import shares
from gpuomics.analyses.network.options import MOST_SAMPLES_FOR_FORESTS
from gpuomics.engine import Stages
from gpuomics.estimators.boosting.estimator import PerGeneBoosting
from gpuomics.estimators.forest.importance_job import forest_importances
from gpuomics.tables.matrix import Matrix

FOREST_TREES, MOST_BOOSTED_TREES = 1000, 5000


def chosen_method(method: str, n_samples: int) -> str:
    """Resolve "auto" from the number of samples.

    The number of targets is ignored, so that `--targets` changes no target's edges.
    """
    if method != "auto":
        return method
    return "consensus" if n_samples <= MOST_SAMPLES_FOR_FORESTS else "boosting"


def edge_weights(
    x: Matrix, y: Matrix, method: str, trees: int | None, seed: int, compute: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each target's number of trees. No gene is its own regulator."""
    if method in ("genie3", "extra-trees"):
        count = trees or FOREST_TREES
        weights = forest_importances(x, y, count, method == "extra-trees", seed, **compute)
        return weights, np.full(len(weights), count)
    if method == "consensus":
        stages = Stages([1, 10])
        with stages.next():
            boosted, n_boosted = edge_weights(x, y, "boosting", trees, seed, compute)
        with stages.next():
            forests, n_grown = edge_weights(x, y, "genie3", trees, seed, compute)
        # Deep trees give every regulator some weight. Only what exceeds an even share counts.
        forests = shares(np.maximum(forests - np.float32(1 / len(x.features)), 0))
        return (boosted + forests) / 2, n_boosted + n_grown
    model = PerGeneBoosting(
        trees or MOST_BOOSTED_TREES, exclude_own=True, random_state=seed, **compute
    )
    found = model.boost(x, y)
    # A target that stops early has learned little, and its shares are mostly noise.
    progress = np.minimum(found["n_trees"] * model.learning_rate, 1)
    found["importance"] *= (found["n_trees"] if method == "grnboost2" else progress)[:, None]
    return found["importance"], found["n_trees"]
