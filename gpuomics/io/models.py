"""Model files."""

import os
from pathlib import Path
from typing import Any

import gpuomics
from gpuomics.errors import InputError
from gpuomics.storage import read_archive, write_archive


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as one `.npz` file of arrays and JSON, which loads on either backend."""
    kind = type(model).__name__
    if _estimator_named(kind) is None:
        raise InputError(f"Cannot save a {kind}, only the estimators of gpuomics.")
    content = {"model": kind, "state": model.state()}
    if hasattr(model, "reading_"):  # how a command read the training files
        content["reading"] = model.reading_
    write_archive(Path(path), content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or a command wrote. No code in the file can run."""
    content = read_archive(Path(path))
    kind = str(content.get("model"))
    estimator = _estimator_named(kind)
    if estimator is None:
        raise InputError(f"{path} holds no model that this version of gpuomics knows ({kind}).")
    try:
        model = estimator.from_state(content["state"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or create it again.") from error
    if "reading" in content:
        model.reading_ = content["reading"]
    return model


def _estimator_named(kind: str) -> Any:
    """A file can name a public estimator, but never a module of its own choosing."""
    found = getattr(gpuomics, kind, None) if kind in dir(gpuomics) else None
    return found if hasattr(found, "from_state") else None
