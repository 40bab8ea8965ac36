"""Model files."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from gpuomics.errors import InputError
from gpuomics.storage import read_archive, write_archive

# A file names one of these, never a module of its own choosing.
MODEL_HOMES = {
    "BaggedLinearSVC": "gpuomics.models.prioritize.bagged_svm",
    "IntegrativeBiomarker": "gpuomics.models.biomarker.estimator",
    "KTSPClassifier": "gpuomics.models.subtype.ktsp",
    "MRMR": "gpuomics.models.panel.mrmr",
    "PanelClassifier": "gpuomics.models.panel.estimator",
    "SVMRFE": "gpuomics.models.subtype.svm_rfe",
    "SubtypeSVM": "gpuomics.models.subtype.svm",
    "PerGeneForest": "gpuomics.models.forest.estimator",
    "ProteomePredictor": "gpuomics.models.proteome.estimator",
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as one `.npz` file of arrays and JSON, which loads on either backend."""
    kind = type(model).__name__
    if kind not in MODEL_HOMES:
        raise InputError(f"Cannot save a {kind}, only these: {', '.join(MODEL_HOMES)}.")
    content = {"model": kind, "state": model.state()}
    if hasattr(model, "reading_"):  # how a command read the training files
        content["reading"] = model.reading_
    write_archive(Path(path), content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or a command wrote. No code in the file can run."""
    content = read_archive(Path(path))
    kind = str(content.get("model"))
    if kind not in MODEL_HOMES:
        raise InputError(f"{path} holds no model that this version of gpuomics knows ({kind}).")
    try:
        model = getattr(import_module(MODEL_HOMES[kind]), kind).from_state(content["state"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or create it again.") from error
    if "reading" in content:
        model.reading_ = content["reading"]
    return model
