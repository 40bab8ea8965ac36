"""Bagged SVMs for several lists, with a constant feature."""

from functools import partial

import numpy as np

from gpuomics.diagnostics.kernel_cases import Case, Compute
from gpuomics.estimators.svm.bagged import BaggedLinearSVC
from gpuomics.estimators.svm.bagging import MANY_LISTS


def _bagging_case(loss: str, wide: bool, models: int, samples: int, features: int) -> Compute:
    """`wide` bags have more features than samples, and another solver."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(samples, features)) + rng.normal(size=(samples, 1))
    x[:, -1] = 0.1
    lists = (x[:, :1] + rng.normal(size=(samples, models)) > 0).astype(float)
    lists[rng.random(lists.shape) < 0.3] = np.nan
    lists[:2] = [[0.0], [1.0]]
    bags, draws = (200, 100) if samples > 1000 else (3, samples // 2)
    draws = min(features, 50) // 3 if wide else draws

    def compute(backend: str | None, n_jobs: int | None) -> np.ndarray:
        svm = BaggedLinearSVC(bags, max_samples=draws, loss=loss, backend=backend, n_jobs=n_jobs)
        return np.asarray(svm.score_lists(x, lists))

    return compute


CASES = {
    name: Case(
        partial(_bagging_case, loss, wide), (4000, 1216), (lists + 3, 200, 60), (lists, 12, 3), 1e-6
    )
    for name, loss, wide, lists in (
        ("ensembles of bagged SVMs", "squared_hinge", False, MANY_LISTS),
        ("ensembles of bagged SVMs, hinge", "hinge", False, 1),
        ("ensembles of wide bagged SVMs", "squared_hinge", True, 1),
    )
}
