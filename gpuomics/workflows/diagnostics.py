"""Small standard cases that reach every kernel, to check a backend and to time it."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.models.forest import PerGeneForest
from gpuomics.workflows.result import Result

TOLERANCE = 1e-9
MOST_MODELS = 2**15

Compute = Callable[[str | None, int | None], np.ndarray]


class Case(NamedTuple):
    """`build(models, samples, features)` returns a function of backend and `n_jobs`."""

    build: Callable[[int, int, int], Compute]
    timed_shape: tuple[int, int]


def _forest_case(**parameters: object) -> Callable[[int, int, int], Compute]:
    def build(models: int, samples: int, features: int) -> Compute:
        rng = np.random.default_rng(0)
        x, y = rng.normal(size=(samples, features)).round(2), rng.normal(size=(samples, models))
        y[1:][rng.random((samples - 1, models)) < 0.1] = np.nan

        def compute(backend: str | None, n_jobs: int | None) -> np.ndarray:
            forest = PerGeneForest(backend=backend, n_jobs=n_jobs).set_params(**parameters)
            return np.concatenate([forest.fit(x, y).predict(x), forest.oob_prediction_])

        return compute

    return build


CASES = {
    "forests, depth 3, all features": Case(_forest_case(), (77, 8738)),
    "forests, full depth, sqrt features": Case(
        _forest_case(max_depth=None, max_features="sqrt"), (77, 8738)
    ),
}


def check_backend(backend: str) -> pd.DataFrame:
    """Each case's largest difference between `backend` and NumPy on one thread."""
    rows = {}
    for name, case in CASES.items():
        compute = case.build(4, 60, 300)
        expected = compute("numpy", 1)
        try:
            found = compute(backend, None)
        except Exception as error:  # whatever a device does belongs in the table
            rows[name] = {
                "difference": np.nan,
                "result": f"FAILED: {type(error).__name__}: {error}",
            }
            continue
        difference = np.where(
            np.isnan(found) & np.isnan(expected), 0, np.abs(found - expected)
        ).max()
        rows[name] = {
            "difference": difference,
            "result": "ok" if difference <= TOLERANCE else "FAILED",
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("kernel")


def benchmark_kernels(backend: str | None, n_jobs: int | None, seconds: float) -> Result:
    """Models per second, fitting and predicting, with 1, 2, 4, ... and all workers."""
    available = sum(worker.threads for worker in engine.survey(backend, n_jobs))
    counts = sorted({available, *(2**power for power in range(available.bit_length()))})
    stages, rows = engine.Stages([1] * len(CASES) * len(counts)), []
    for name, case in CASES.items():
        for workers in counts:
            with stages.next(f"{workers} worker(s)"):
                models, elapsed = _time(case, backend, workers, seconds)
            shape = " x ".join(map(str, case.timed_shape))
            rows.append((name, shape, workers, models, elapsed, models / elapsed))
    columns = ["kernel", "samples_x_features", "workers", "models", "seconds", "models_per_second"]
    table = pd.DataFrame(rows, columns=columns).set_index("kernel")
    fastest = table[table["workers"] == available]["models_per_second"]
    return Result(
        title="Speed of the kernels",
        answer=f"Models per second with {available} worker(s): "
        + "; ".join(f"{rate:,.0f} for {name}" for name, rate in fastest.items())
        + ".",
        summary={"measurements": table.reset_index().to_dict("records")},
        tables={"benchmark": table},
        excerpts={"Measurements": table},
        methods=(
            "Models were fitted to seeded random data and applied to it, through the public Python "
            f"calls and after compiling. Their number was raised until that took {seconds:g} s."
        ),
    )


def _time(case: Case, backend: str | None, workers: int, seconds: float) -> tuple[int, float]:
    """Grow the batch until it takes `seconds`."""
    models = 4 * workers
    case.build(models, *case.timed_shape)(backend, workers)  # compiles
    while True:
        compute = case.build(models, *case.timed_shape)
        began = time.perf_counter()
        compute(backend, workers)
        elapsed = time.perf_counter() - began
        if elapsed >= seconds or models == MOST_MODELS:
            return models, elapsed
        models = min(MOST_MODELS, int(models * max(2, 1.5 * seconds / elapsed)))
