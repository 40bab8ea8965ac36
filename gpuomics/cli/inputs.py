"""What the reader learns from a command's options, and what it adds to the command's result."""

import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpuomics.io.models import load
from gpuomics.io.reader import Context, Reader
from gpuomics.workflows.result import Result

_MATRICES = ("rna", "protein", "data")


def context_of(options: dict[str, Any]) -> Context:
    """These options mean the same in every command."""
    paths = {name: value for name, value in options.items() if isinstance(value, Path)}
    column = options.get("label") or options.get("group")
    return Context(
        matrices={role: paths[role] for role in _MATRICES if role in paths},
        labels=(paths["labels"], column) if "labels" in paths and column else None,
        model=load(paths["model"])
        if "model" in paths and zipfile.is_zipfile(paths["model"])
        else None,
    )


def add_reading(reader: Reader, result: Result, record: dict[str, Any]) -> None:
    """Put what was noticed, transformed and left out into the result, its model and the record."""
    for path, loaded in reader.files.items():
        for kind, names, reason in loaded.dropped:
            result.dropped.add(kind, names, f"in {path}: {reason}")
    treatments = reader.treatments
    if result.model is not None and treatments:
        # A model of ranks within a sample takes new samples on any scale.
        free = {"scale": None} if getattr(result.model, "scale_free", False) else {}
        result.model.reading_ = [asdict(treatment) | free for treatment in treatments.values()]
    record["reading"] = {
        "files": {
            str(path): {
                "format": loaded.format,
                "samples": len(loaded.matrix.samples),
                "features": len(loaded.matrix.features),
                "scale": treatments[path].scale,
                **treatments[path].settings,
            }
            for path, loaded in reader.files.items()
        },
        "notes": reader.notes,
    }
