"""Apply a saved model to new samples."""

from importlib import import_module
from typing import Any

from gpuomics.errors import InputError
from gpuomics.tables.matrix import Matrix
from gpuomics.workflows.result import Result

# Each module has a `predict(model, tables)`.
_WORKFLOWS = {
    "BaggedLinearSVC": "prioritize.predict",
    "IntegrativeBiomarker": "biomarker.predict",
    "KTSPClassifier": "subtype.predict",
    "PanelClassifier": "panel.predict",
    "PerGeneForest": "proteome.predict",
    "ProteomePredictor": "proteome.predict",
    "SubtypeSVM": "subtype.predict",
}


def predict(model: Any, tables: dict[str, Matrix]) -> Result:
    """`tables` holds those of "rna", "protein" and "data" that were given."""
    kind = type(model).__name__
    if kind not in _WORKFLOWS:
        raise InputError(f"A {kind} selects features, and makes no predictions.")
    result: Result = import_module(f"gpuomics.workflows.{_WORKFLOWS[kind]}").predict(model, tables)
    return result


def only_table(
    model: Any, tables: dict[str, Matrix], accepted: tuple[str, ...] = ("rna", "protein", "data")
) -> Matrix:
    """The table for a model that takes just one."""
    if len(tables) != 1 or next(iter(tables)) not in accepted:
        raise InputError(
            f"A {type(model).__name__} predicts from one table. Give the new samples with "
            f"{' or '.join(f'--{name}' for name in accepted)}."
        )
    return next(iter(tables.values()))
