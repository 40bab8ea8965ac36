"""Boosting, with features of both signs, zeros, ties and missing targets."""

import numpy as np

from gpuomics.diagnostics.kernel_cases import Case, Compute
from gpuomics.estimators.boosting.estimator import PerGeneBoosting


def _boosting_case(models: int, samples: int, features: int) -> Compute:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(samples, features)).round(1) * (rng.random((samples, features)) < 0.3)
    y = x[:, np.arange(models) % features] + rng.normal(size=(samples, models))
    y[1:][rng.random((samples - 1, models)) < 0.1] = np.nan
    trees = 30 if samples > 20 else 1  # the simulator takes seconds for a tree

    def compute(backend: str | None, n_jobs: int | None) -> np.ndarray:
        model = PerGeneBoosting(
            trees, learning_rate=0.1, patience=8, backend=backend, n_jobs=n_jobs
        )
        return np.concatenate([model.fit(x, y).predict(x), model.feature_importances_.T])

    return compute


CASES = {"gradient boosting": Case(_boosting_case, (500, 1000), checked=(40, 60, 50))}
