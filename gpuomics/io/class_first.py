"""The layout of Peng's mRMR program: a row per sample, whose first cell is its class."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.text import MISSING, clean_name, delimiter_of, open_text
from gpuomics.tables.matrix import Matrix, refuse_infinities
from gpuomics.tables.names import require_unique


def read_class_first(path: Path, column: str) -> tuple[Matrix, pd.Series]:
    """The features, and the classes that are not missing. Samples are named by their row."""
    with open_text(path) as text:
        first = text.readline()
        delimiter = delimiter_of(first)
        name, *features = map(clean_name, next(csv.reader([first], delimiter=delimiter)) or [""])
        if name.lower() != column.lower() or not features:
            raise InputError(
                f"{path} starts with {name[:40]!r}, not with a column {column!r} of classes. For "
                "a file of features x samples, give --labels FILE and --label COLUMN."
            )
        rows = (row for row in csv.reader(text, delimiter=delimiter) if any(row))
        parsed = [
            (clean_name(row[0]), _numbers(row[1:], features, f"In {path}, row {number}"))
            for number, row in enumerate(rows, 1)
        ]
    if not parsed:
        raise InputError(f"{path} has a header, but no samples.")
    classes, values = zip(*parsed, strict=True)
    samples = pd.Index([f"row {number}" for number in range(1, len(parsed) + 1)])
    matrix = Matrix(np.array(values), samples, pd.Index(features), str(path))
    require_unique(matrix.features, "feature", str(path))
    refuse_infinities(matrix)
    labels = pd.Series(classes, samples, name=name)
    return matrix, labels[~labels.isin(MISSING)]


def _numbers(cells: list[str], features: list[str], where: str) -> np.ndarray:
    if len(cells) != len(features):
        raise InputError(f"{where} has {len(cells)} values for {len(features)} features.")
    missing = frozenset(MISSING)
    try:
        return np.array([np.nan if cell.strip() in missing else float(cell) for cell in cells])
    except ValueError as error:
        raise InputError(f"{where}: {error}. Cells must be numbers, or empty or NA.") from error
