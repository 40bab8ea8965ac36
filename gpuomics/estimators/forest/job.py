"""Growing forests as a job for the engine."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.backend import Backend
from gpuomics.estimators.base import own_features
from gpuomics.kernels.forest import grow
from gpuomics.kernels.forest.arrays import Rules
from gpuomics.kernels.forest.features import sort_features, sorted_bytes
from gpuomics.kernels.forest.importance import permutation_importance
from gpuomics.kernels.forest.library import grow_with_library
from gpuomics.kernels.forest.predict import BYTES_PER_PREDICTION, predict
from gpuomics.tables.arrays import Array, namespace
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import name_keys, seeded_order

_COPIED_CELLS = 2**17


class Growing(NamedTuple):
    """How a job grows its forests, and what it keeps."""

    rules: Rules
    library: bool  # whether cuML or scikit-learn grows them
    keep_trees: bool
    exclude_own: bool  # whether a target may not split on the feature of its name
    permute: bool  # whether to return `rises`, each node's permutation importance


class ForestPlan(NamedTuple):
    """A job, and the orders in which it holds the features and samples."""

    job: engine.Job
    features: pd.Index
    sample_order: np.ndarray


def plan_forests(
    x: Matrix, y: Matrix, new: Matrix | None, growing: Growing, seed: int
) -> ForestPlan:
    """The job returns `predictions` for `new` or else, from our own trees, `out_of_bag` ones.

    Samples and features are put in an order drawn by seed and name, so theirs does not matter.
    """
    sample_order = seeded_order(x.samples, seed, "sample")
    feature_order = seeded_order(x.features, seed, "feature")
    features, targets = x.features[feature_order], y.take_samples(sample_order).values.T
    keys = name_keys(y.features, seed, "target")
    own = own_features(replace(x, features=features), y, growing.exclude_own)
    rules, (n_samples, n_features) = growing.rules, x.values.shape
    rows = _feature_rows(x.values, sample_order, feature_order)
    shared = {"x": namespace(rows).ascontiguousarray(rows.T) if growing.library else rows}
    if new is not None:
        shared["new"] = new.with_features(features).values.T
    predicted = n_samples if new is None else len(new.samples)
    tree_bytes = growing.keep_trees * grow.stored_bytes_per_forest(n_samples, rules)
    levels = min(rules.max_depth, 2 * n_samples.bit_length())
    steps = rules.n_estimators * levels * n_samples * rules.max_features
    job = engine.Job(
        name="forests",
        count=len(keys),
        shared=shared,
        prepare=engine.as_given if growing.library else sorted_features,
        inputs=lambda start, stop: {
            "y": targets[start:stop],
            "keys": keys[start:stop],
            "own": own[start:stop],
        },
        compute=_batch,
        options=growing,
        prepared_bytes=sorted_bytes(n_features, n_samples),
        working_bytes=grow.working_bytes_per_forest(n_samples, rules)
        + BYTES_PER_PREDICTION * predicted
        + growing.library * 2 * rows.nbytes,
        result_bytes=8 * predicted + tree_bytes + growing.permute * tree_bytes * 2 // 5,
        # The two libraries grow different trees, so a job's size must not choose between them.
        operations=math.inf if growing.library else steps,
    )
    return ForestPlan(job, features, sample_order)


def _feature_rows(values: Array, samples: np.ndarray, features: np.ndarray) -> Array:
    """`values[samples][:, features].T`, contiguous. A block at a time, it needs no other copy."""
    xp = namespace(values)
    rows = xp.empty((len(features), len(samples)), values.dtype)
    samples, places = xp.asarray(samples), xp.asarray(np.argsort(features))
    step = max(8, _COPIED_CELLS // len(samples)) if xp is np else len(features)
    for start in range(0, len(features), step):
        rows[places[start : start + step]] = values[:, start : start + step][samples].T
    return rows


def sorted_features(backend: Backend, shared: engine.Arrays) -> dict[str, Any]:
    """The `prepare` of a job whose `x` is features x samples."""
    return shared | {"features": sort_features(backend, shared["x"])}


def _batch(backend: Backend, shared: Any, inputs: engine.Arrays, growing: Growing) -> engine.Arrays:
    x, y, keys, in_bag = shared["x"], inputs["y"], inputs["keys"], None
    if growing.library:
        forests = grow_with_library(backend, x, y, keys, growing.rules)
    else:
        forests, in_bag = grow.grow(
            backend, shared["features"], y, keys, growing.rules, inputs["own"]
        )
    results = forests._asdict() if growing.keep_trees else {}
    if "new" in shared:
        results["predictions"] = predict(backend, forests, shared["new"])
    elif in_bag is not None:
        results["out_of_bag"] = predict(backend, forests, x, in_bag)
    if growing.permute:
        results["rises"] = permutation_importance(backend, forests, x, y, keys, in_bag)
    return results
