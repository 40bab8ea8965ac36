"""Batched proteogenomic modelling on GPUs and CPUs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuomics.version import __version__ as __version__

if TYPE_CHECKING:
    from gpuomics.cli.progress import show_progress as show_progress
    from gpuomics.engine.clusters import cluster as cluster
    from gpuomics.engine.context import settings as settings
    from gpuomics.errors import GpuomicsError as GpuomicsError
    from gpuomics.errors import InputError as InputError
    from gpuomics.errors import ResourceError as ResourceError
    from gpuomics.io.matrices import read_matrix as read_matrix
    from gpuomics.io.models import load as load
    from gpuomics.io.models import save as save
    from gpuomics.io.pairs import read_pairs as read_pairs
    from gpuomics.models.biomarker.estimator import IntegrativeBiomarker as IntegrativeBiomarker
    from gpuomics.models.forest.estimator import PerGeneForest as PerGeneForest
    from gpuomics.models.panel.estimator import PanelClassifier as PanelClassifier
    from gpuomics.models.panel.mrmr import MRMR as MRMR
    from gpuomics.models.prioritize.bagged_svm import BaggedLinearSVC as BaggedLinearSVC
    from gpuomics.models.proteome.estimator import ProteomePredictor as ProteomePredictor
    from gpuomics.models.subtype.ktsp import KTSPClassifier as KTSPClassifier
    from gpuomics.models.subtype.svm import SubtypeSVM as SubtypeSVM
    from gpuomics.models.subtype.svm_rfe import SVMRFE as SVMRFE
    from gpuomics.stats.correlation import bootstrap_correlation as bootstrap_correlation
    from gpuomics.stats.differential import moderated_t as moderated_t
    from gpuomics.stats.trend import trend_filter as trend_filter
    from gpuomics.workflows.simulate import simulate_cohort as simulate_cohort

# Imported on first use, so that `gpuomics --help` loads no numerical library.
_HOMES = {
    "BaggedLinearSVC": "models.prioritize.bagged_svm",
    "GpuomicsError": "errors",
    "InputError": "errors",
    "IntegrativeBiomarker": "models.biomarker.estimator",
    "KTSPClassifier": "models.subtype.ktsp",
    "MRMR": "models.panel.mrmr",
    "PanelClassifier": "models.panel.estimator",
    "PerGeneForest": "models.forest.estimator",
    "ProteomePredictor": "models.proteome.estimator",
    "ResourceError": "errors",
    "SVMRFE": "models.subtype.svm_rfe",
    "SubtypeSVM": "models.subtype.svm",
    "bootstrap_correlation": "stats.correlation",
    "cluster": "engine.clusters",
    "load": "io.models",
    "moderated_t": "stats.differential",
    "read_matrix": "io.matrices",
    "read_pairs": "io.pairs",
    "save": "io.models",
    "settings": "engine.context",
    "show_progress": "cli.progress",
    "simulate_cohort": "workflows.simulate",
    "trend_filter": "stats.trend",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuomics' has no attribute {name!r}")
    return getattr(import_module(f"gpuomics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
