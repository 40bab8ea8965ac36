"""A random forest with Weka's settings, stored as a regression forest per class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.analyses.panel.folds import Compute, Folds
from gpuomics.backend import Backend
from gpuomics.estimators.forest.trees import FittedForests
from gpuomics.kernels.forest.arrays import Forests
from gpuomics.kernels.grouping import groups
from gpuomics.kernels.panel import leaves, trees
from gpuomics.tables.arrays import Array, namespace
from gpuomics.tables.names import name_keys

TOGETHER = 1000  # new samples in an item
STORED_BYTES = 20  # per node and class


@dataclass
class Forest:
    """Every prefix and fold grows its trees from the same draws."""

    n_estimators: int
    seed: int
    compute: Compute

    def cross_validate(self, folds: Folds) -> np.ndarray:
        xp = namespace(folds.x)
        asked = xp.take_along_axis(folds.x, xp.asarray(folds.held_out())[:, None], axis=2)
        calls = self._run(folds, {"asked": asked})["calls"]
        return folds.by_sample(calls.reshape(len(folds.x), len(folds.sizes), -1))

    def fit(self, folds: Folds, panel: pd.Index) -> dict[str, Any]:
        classes = pd.RangeIndex(folds.n_classes)
        return FittedForests(panel, classes, Forests(**self._run(folds, {}))).state()

    def support(self, fitted: dict[str, Any], x: Array, n_classes: int) -> np.ndarray:
        grown = leaves.from_classes(Forests(*(fitted[name] for name in Forests._fields)))
        job = engine.Job(
            name="sets of samples",
            count=-(-x.shape[1] // TOGETHER),
            shared=grown._asdict(),
            prepare=engine.as_given,
            inputs=lambda start, stop: {"x": x[None, :, start * TOGETHER : stop * TOGETHER]},
            compute=_vote_batch,
            options=n_classes,
            prepared_bytes=0,
            working_bytes=8 * TOGETHER * (len(x) + n_classes + 1),
            result_bytes=8 * TOGETHER * n_classes,
        )
        return np.asarray(engine.run(job, *self.compute)["votes"] / len(grown.size))

    def check(self, fitted: dict[str, Any], n_features: int, n_classes: int) -> None:
        forests = FittedForests.from_state(fitted)
        sizes, shape = forests.arrays.tree_size, (len(forests.features), len(forests.targets))
        if shape != (n_features, n_classes) or (sizes != sizes[0]).any():
            raise ValueError("its trees are inconsistent")

    def _run(self, folds: Folds, asked: engine.Arrays) -> engine.Arrays:
        def inputs(start: int, stop: int) -> engine.Arrays:
            fold, step = np.divmod(np.arange(start, stop), len(folds.sizes))
            return {"fold": fold, "size": folds.sizes[step]}

        _, features, samples = folds.x.shape
        working = self.n_estimators * trees.bytes_per_tree(samples, features, folds.n_classes)
        stored = STORED_BYTES * self.n_estimators * samples * folds.n_classes
        keys = name_keys(range(self.n_estimators), self.seed, "panel tree")
        shared = {"x": folds.x, "fold_of": folds.fold_of, "codes": folds.codes, "keys": keys}
        job = engine.Job(
            name="forests",
            count=len(folds.x) * len(folds.sizes),
            shared=shared | asked,
            prepare=_with_sorted_folds,
            inputs=inputs,
            compute=_grow_batch,
            options=(folds.n_classes, working),
            prepared_bytes=5 * int(folds.x.nbytes),
            working_bytes=working + (8 * samples * (folds.n_classes + 1) if asked else 2 * stored),
            result_bytes=8 * samples if asked else stored,
        )
        return engine.run(job, *self.compute)


def _with_sorted_folds(backend: Backend, shared: engine.Arrays) -> dict[str, Any]:
    cohort = trees.sort_folds(backend, shared["x"], shared["fold_of"], shared["codes"])
    return shared | {"cohort": cohort}


def _grow_batch(
    backend: Backend, shared: Any, inputs: engine.Arrays, options: tuple[int, int]
) -> engine.Arrays:
    (n_classes, working), cohort, calls = options, shared["cohort"], []
    for group in groups(backend, len(inputs["fold"]), working):
        fold, size = inputs["fold"][group], inputs["size"][group]
        grown = trees.grow(backend, cohort, fold, size, n_classes, shared["keys"])
        if "asked" not in shared:
            return leaves.by_class(grown, n_classes)._asdict()  # a final fit is the job's only item
        calls.append(leaves.vote(backend, grown, shared["asked"], fold, n_classes).argmax(axis=1))
    return {"calls": backend.xp.concatenate(calls)}


def _vote_batch(
    backend: Backend, shared: engine.Arrays, inputs: engine.Arrays, n_classes: int
) -> engine.Arrays:
    only = backend.xp.zeros(1, np.int64)
    return {
        "votes": leaves.vote(backend, trees.ClassTrees(**shared), inputs["x"], only, n_classes)[0].T
    }
