"""Linear SVMs by both methods, with samples left out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuomics import engine
from gpuomics.backend import Backend
from gpuomics.kernels.svm import batch
from gpuomics.workflows.kernel_cases import Case, Compute


def _solver_case(loss: str, free_intercept: bool) -> Callable[[int, int, int], Compute]:
    def build(models: int, samples: int, features: int) -> Compute:
        rng = np.random.default_rng(0)
        x = rng.normal(size=(samples, features))
        y = np.where(x[:, 0] + rng.normal(size=(models, samples)) > 0, 1.0, -1.0)
        cost = rng.poisson(1.0, y.shape).astype(np.float64)
        job = engine.Job(
            name="SVMs",
            count=models,
            shared={"x": x},
            prepare=_features,
            inputs=lambda start, stop: {"y": y[start:stop], "cost": cost[start:stop]},
            compute=_solve,
            options=(loss, free_intercept),
            prepared_bytes=0,
            working_bytes=batch.bytes_per_problem(samples, features, loss, free_intercept),
            result_bytes=8 * features,
        )
        return lambda backend, n_jobs: engine.run(job, backend, n_jobs)["weights"]

    return build


def _features(backend: Backend, shared: engine.Arrays) -> Any:
    return shared["x"]


def _solve(backend: Backend, x: Any, inputs: engine.Arrays, options: Any) -> engine.Arrays:
    each = backend.xp.broadcast_to(x, (len(inputs["y"]), *x.shape))
    return {"weights": batch.fit(backend, each, inputs["y"], inputs["cost"], *options).weights}


CASES = {
    "SVMs, hinge": Case(_solver_case("hinge", True), (200, 50), (4, 60, 20), (2, 12, 3), 1e-6),
    "SVMs, squared hinge": Case(
        _solver_case("squared_hinge", False), (200, 50), (4, 60, 20), (2, 12, 3), 1e-6
    ),
}
