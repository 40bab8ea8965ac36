"""Batched proteogenomic modelling on GPUs and CPUs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuomics.version import __version__

if TYPE_CHECKING:
    from gpuomics.cli.progress import show_progress
    from gpuomics.engine.clusters import cluster
    from gpuomics.engine.context import settings
    from gpuomics.errors import GpuomicsError, InputError, ResourceError
    from gpuomics.io.matrices import read_matrix
    from gpuomics.io.models import load, save
    from gpuomics.models.forest import PerGeneForest
    from gpuomics.models.proteome import ProteomePredictor
    from gpuomics.workflows.simulate import simulate_cohort

# Imported on first use, so that `gpuomics --help` loads no numerical library.
_HOMES = {
    "BaggedLinearSVC": "models.bagged_svm",
    "IntegrativeBiomarker": "models.biomarker",
    "KTSPClassifier": "models.ktsp",
    "MRMR": "models.mrmr",
    "PanelClassifier": "models.panel",
    "SVMRFE": "models.svm_rfe",
    "SubtypeSVM": "models.subtype_svm",
    "bootstrap_correlation": "stats.correlation",
    "GpuomicsError": "errors",
    "InputError": "errors",
    "PerGeneForest": "models.forest",
    "ProteomePredictor": "models.proteome",
    "ResourceError": "errors",
    "cluster": "engine.clusters",
    "load": "io.models",
    "read_matrix": "io.matrices",
    "save": "io.models",
    "settings": "engine.context",
    "show_progress": "cli.progress",
    "simulate_cohort": "workflows.simulate",
}

__all__ = [
    "GpuomicsError",
    "InputError",
    "PerGeneForest",
    "ProteomePredictor",
    "ResourceError",
    "__version__",
    "cluster",
    "load",
    "read_matrix",
    "save",
    "settings",
    "show_progress",
    "simulate_cohort",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuomics' has no attribute {name!r}")
    return getattr(import_module(f"gpuomics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
