"""The estimator table: one large standard model comes from cuML on the GPU, else scikit-learn."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from gpuomics.backend.choice import Backend
from gpuomics.backend.gpu_memory import import_rapids
from gpuomics.tables.arrays import Array, to_host


class Entry(NamedTuple):
    """Where a model lives in each library. Callers use keywords that both know."""

    sklearn: str
    cuml: str


ESTIMATORS = {
    "forest_regressor": Entry(
        "sklearn.ensemble.RandomForestRegressor", "cuml.ensemble.RandomForestRegressor"
    ),
    "nearest_neighbours": Entry(
        "sklearn.neighbors.NearestNeighbors", "cuml.neighbors.NearestNeighbors"
    ),
    "umap": Entry("umap.UMAP", "cuml.UMAP"),
}


def library_for(backend: Backend) -> str:
    """Which library serves on `backend`."""
    return "cuml" if backend.name == "cupy" and find_spec("cuml") else "sklearn"


def make_estimator(kind: str, library: str, **parameters: Any) -> Any:
    """An unfitted estimator from the table."""
    module, name = getattr(ESTIMATORS[kind], library).rsplit(".", 1)
    load = import_rapids if library == "cuml" else import_module
    return getattr(load(module), name)(**parameters)


def fit_estimator(backend: Backend, kind: str, x: Array, y: Array, **parameters: Any) -> Any:
    """Fit where `backend` computes, and return the result as a scikit-learn estimator."""
    library = library_for(backend)
    estimator = make_estimator(kind, library, **parameters)
    if library == "cuml":
        # Unlike scikit-learn, cuML keeps float64, and exported thresholds assume float32.
        return estimator.fit(x.astype("float32"), y).as_sklearn()
    return estimator.fit(to_host(x), to_host(y))
