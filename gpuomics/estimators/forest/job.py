"""Growing forests as a job for the engine."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.backend import Backend
from gpuomics.kernels.forest import grow
from gpuomics.kernels.forest.arrays import Rules
from gpuomics.kernels.forest.importance import permutation_importance
from gpuomics.kernels.forest.library import grow_with_library
from gpuomics.kernels.forest.predict import predict
from gpuomics.tables.arrays import namespace
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import name_keys, seeded_order


class Plan(NamedTuple):
    """A job, and the orders in which it holds the features and samples."""

    job: engine.Job
    features: pd.Index
    sample_order: np.ndarray


def plan_forests(
    x: Matrix, y: Matrix, new: Matrix | None, rules: Rules, seed: int, library: bool, permute: bool
) -> Plan:
    """The job returns the trees and `out_of_bag` or, given `new`, only its `predictions`.

    Samples and features are put in an order drawn by seed and name, so theirs does not matter.
    """
    sample_order = seeded_order(x.samples, seed, "sample")
    x = x.take_features(seeded_order(x.features, seed, "feature")).take_samples(sample_order)
    targets = y.take_samples(sample_order).values.T
    keys = name_keys(y.features, seed, "target")
    n_samples = len(x.samples)
    xp = namespace(x.values)
    shared = {"x": xp.ascontiguousarray(x.values if library else x.values.T)}
    result_bytes = grow.stored_bytes_per_forest(n_samples, rules) + 8 * n_samples
    result_bytes += permute * result_bytes * 2 // 5
    if new is not None:
        shared["new"] = new.with_features(x.features).values.T
        result_bytes = 8 * len(new.samples)
    job = engine.Job(
        name="forests",
        count=len(keys),
        shared=shared,
        prepare=engine.as_given if library else _sorted,
        inputs=lambda start, stop: {"y": targets[start:stop], "keys": keys[start:stop]},
        compute=_library_batch if library else _permuting_batch if permute else _batch,
        options=rules,
        prepared_bytes=x.values.nbytes // 2,
        working_bytes=grow.working_bytes_per_forest(n_samples, rules)
        + library * 2 * x.values.nbytes,
        result_bytes=result_bytes,
    )
    return Plan(job, x.features, sample_order)


def _sorted(backend: Backend, shared: engine.Arrays) -> dict[str, Any]:
    return shared | {"features": grow.sort_features(backend, shared["x"])}


def _batch(backend: Backend, shared: Any, inputs: engine.Arrays, rules: Rules) -> engine.Arrays:
    forests, in_bag = grow.grow(backend, shared["features"], inputs["y"], inputs["keys"], rules)
    if "new" in shared:
        return {"predictions": predict(backend, forests, shared["new"])}
    return forests._asdict() | {"out_of_bag": predict(backend, forests, shared["x"], in_bag)}


def _permuting_batch(
    backend: Backend, shared: Any, inputs: engine.Arrays, rules: Rules
) -> engine.Arrays:
    x, y, keys = shared["x"], inputs["y"], inputs["keys"]
    forests, in_bag = grow.grow(backend, shared["features"], y, keys, rules)
    return forests._asdict() | {
        "out_of_bag": predict(backend, forests, x, in_bag),
        "rises": permutation_importance(backend, forests, x, y, keys, in_bag),
    }


def _library_batch(
    backend: Backend, shared: Any, inputs: engine.Arrays, rules: Rules
) -> engine.Arrays:
    forests = grow_with_library(backend, shared["x"], inputs["y"], inputs["keys"], rules)
    if "new" in shared:
        return {"predictions": predict(backend, forests, shared["new"])}
    return forests._asdict()
