"""Forests, with tied features and missing targets."""

from collections.abc import Callable

import numpy as np

from gpuomics.models.forest import PerGeneForest
from gpuomics.workflows.kernel_cases import Case, Compute


def _forest_case(**parameters: object) -> Callable[[int, int, int], Compute]:
    def build(models: int, samples: int, features: int) -> Compute:
        rng = np.random.default_rng(0)
        x, y = rng.normal(size=(samples, features)).round(2), rng.normal(size=(samples, models))
        y[1:][rng.random((samples - 1, models)) < 0.1] = np.nan
        trees = 100 if samples > 20 else 3  # the simulator takes a second a tree

        def compute(backend: str | None, n_jobs: int | None) -> np.ndarray:
            forest = PerGeneForest(trees, backend=backend, n_jobs=n_jobs).set_params(**parameters)
            return np.concatenate([forest.fit(x, y).predict(x), forest.oob_prediction_])

        return compute

    return build


CASES = {
    "forests, depth 3, all features": Case(_forest_case(), (77, 8738)),
    "forests, full depth, sqrt features": Case(
        _forest_case(max_depth=None, max_features="sqrt"), (77, 8738)
    ),
}
