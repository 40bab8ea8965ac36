"""The nearest neighbour: Weka's IB1, but with the training set's ranges for every sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.analyses.panel.folds import Compute, Folds
from gpuomics.backend import Backend
from gpuomics.kernels.panel.neighbours import nearest_by_prefix
from gpuomics.tables.arrays import Array, namespace, to_host


@dataclass
class Neighbour:
    """Its model is the training samples' scaled panel."""

    compute: Compute

    def cross_validate(self, folds: Folds) -> np.ndarray:
        known = folds.fold_of != np.arange(len(folds.x))[:, None]
        nearest = self._run(folds.x, known, folds.held_out(), folds.sizes)
        return folds.by_sample(folds.codes[nearest])

    def fit(self, folds: Folds, panel: pd.Index) -> dict[str, Any]:
        return {"x": to_host(folds.x[0]), "codes": folds.codes}

    def support(self, fitted: dict[str, Any], x: Array, n_classes: int) -> np.ndarray:
        return np.asarray(np.eye(n_classes)[fitted["codes"][self._nearest(fitted["x"], x)]])

    def scores(self, fitted: dict[str, Any], x: Array, n_classes: int) -> np.ndarray:
        """Minus the distance to each class's nearest sample, relative to the classes' mean."""
        new, distances = to_host(x), np.full((x.shape[1], n_classes), np.nan)
        for code in np.unique(fitted["codes"]):
            members = fitted["x"][:, fitted["codes"] == code]
            gaps = members[:, self._nearest(members, x)] - new
            distances[:, code] = np.linalg.norm(np.ascontiguousarray(gaps.T), axis=1)
        # A fold may have no training sample of a rare class.
        distances = np.where(np.isnan(distances), np.nanmax(distances, axis=1)[:, None], distances)
        typical = distances.mean(axis=1, keepdims=True)
        return np.asarray(-distances / np.where(typical > 0, typical, 1))

    def check(self, fitted: dict[str, Any], n_features: int, n_classes: int) -> None:
        codes = fitted["codes"]
        if fitted["x"].shape != (n_features, len(codes)) or set(codes) != set(range(n_classes)):
            raise ValueError("its training samples are inconsistent")

    def _nearest(self, known: np.ndarray, x: Array) -> np.ndarray:
        """For each sample of `x`, the nearest of `known`. Both are features x samples."""
        xp, count = namespace(x), known.shape[1]
        both = xp.concatenate([xp.asarray(known), x], axis=1)[None]
        samples = np.arange(both.shape[2])[None]
        nearest = self._run(both, samples < count, samples[:, count:], np.array([len(x)]))
        return np.asarray(nearest[0, 0])

    def _run(self, x: Array, known: np.ndarray, asked: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        job = engine.Job(
            name="neighbour searches",
            count=len(x),
            shared={"sizes": sizes},
            prepare=engine.as_given,
            inputs=lambda a, b: {"x": x[a:b], "known": known[a:b], "asked": asked[a:b]},
            compute=_search_batch,
            options=None,
            prepared_bytes=0,
            working_bytes=16 * x.shape[1] * (x.shape[2] + 2 * (asked.shape[1] + 64)),
            result_bytes=8 * len(sizes) * asked.shape[1],
        )
        return np.asarray(engine.run(job, *self.compute)["nearest"])


def _search_batch(
    backend: Backend, shared: engine.Arrays, inputs: engine.Arrays, options: None
) -> engine.Arrays:
    return {"nearest": nearest_by_prefix(backend, **inputs, **shared)}
