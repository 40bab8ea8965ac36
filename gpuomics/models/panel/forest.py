"""A random forest from the estimator table, kept and applied as our own tree arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.backend import Backend
from gpuomics.kernels.forest.arrays import Forests
from gpuomics.kernels.forest.library import classify_with_library
from gpuomics.kernels.forest.predict import predict
from gpuomics.models.forest.trees import FittedForests
from gpuomics.models.panel.folds import Compute, Folds
from gpuomics.tables.arrays import Array, move, to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import name_keys

_NODE_BYTES = 28


class _Options(NamedTuple):
    n_classes: int
    n_estimators: int
    seed: int


@dataclass
class Forest:
    """Unlike the other classifiers, it starts afresh for each prefix."""

    n_estimators: int
    seed: int
    compute: Compute

    def cross_validate(self, folds: Folds) -> np.ndarray:
        calls = self._run(folds, {"held_out": folds.held_out()})["calls"]
        return folds.by_sample(calls.reshape(len(folds.x), len(folds.sizes), -1))

    def fit(self, folds: Folds, panel: pd.Index) -> dict[str, Any]:
        classes = pd.RangeIndex(folds.n_classes)
        return FittedForests(panel, classes, Forests(**self._run(folds, {}))).state()

    def support(self, fitted: dict[str, Any], x: Array, n_classes: int) -> np.ndarray:
        forests = FittedForests.from_state(fitted)
        new = Matrix(x.T, pd.RangeIndex(x.shape[1]), forests.features, "X")
        return forests.predict(new, *self.compute)

    def check(self, fitted: dict[str, Any], n_features: int, n_classes: int) -> None:
        forests = FittedForests.from_state(fitted)
        if (len(forests.features), len(forests.targets)) != (n_features, n_classes):
            raise ValueError("its trees are inconsistent")

    def _run(self, folds: Folds, asked: engine.Arrays) -> engine.Arrays:
        def inputs(start: int, stop: int) -> engine.Arrays:
            fold, step = np.divmod(np.arange(start, stop), len(folds.sizes))
            return {"fold": fold, "size": folds.sizes[step]}

        seed = int(name_keys(["forest"], self.seed, "panel")[0]) >> 33
        nodes = self.n_estimators * len(folds.codes)
        job = engine.Job(
            name="forests",
            count=len(folds.x) * len(folds.sizes),
            shared={"x": folds.x, "fold_of": folds.fold_of, "codes": folds.codes} | asked,
            prepare=engine.as_given,
            inputs=inputs,
            compute=_grow_batch,
            options=_Options(folds.n_classes, self.n_estimators, seed),
            prepared_bytes=0,
            working_bytes=2 * _NODE_BYTES * nodes * (folds.n_classes + 2),
            result_bytes=8 * len(folds.codes) if asked else _NODE_BYTES * nodes * folds.n_classes,
        )
        return engine.run(job, *self.compute)


def _grow_batch(
    backend: Backend, shared: engine.Arrays, inputs: engine.Arrays, options: _Options
) -> engine.Arrays:
    xp, calls = backend.xp, []
    fold_of, codes = to_host(shared["fold_of"]), to_host(shared["codes"])
    for fold, size in zip(inputs["fold"].tolist(), inputs["size"].tolist(), strict=True):
        x, training = shared["x"][fold, :size], np.flatnonzero(fold_of != fold)
        own = x.T.take(xp.asarray(training), axis=0)
        forests = classify_with_library(backend, own, codes[training], *options)
        if "held_out" not in shared:
            return forests._asdict()  # a final fit is the job's only item
        asked = xp.ascontiguousarray(x.take(shared["held_out"][fold], axis=1))
        shares = predict(backend, Forests(*(move(field, xp) for field in forests)), asked)
        calls.append(shares.argmax(axis=0))
    return {"calls": xp.stack(calls)}
