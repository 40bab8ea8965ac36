"""One matrix file, read on its own."""

import os
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from gpuomics.io.reader import Reader
from gpuomics.io.settings import Settings


def read_matrix(
    path: str | os.PathLike[str],
    *,
    log: bool = False,
    id_map: str | os.PathLike[str] | None = None,
    sample_map: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Read a file of features x samples as a table of samples x features, as the commands do.

    Whatever was renamed, transformed or left out is stated in one warning.

    Args:
        path: Delimited text, a workbook, Parquet, h5ad or GCT, or a known program's table.
        log: Transform raw counts or intensities to log2 values.
        id_map: A table of old and new names of features.
        sample_map: The same for samples.
        settings: `samples_in_rows`, `id_column`, `quantity`, `duplicates`, `protein_groups`,
            `scale`, `normalise`, `zeros`, `decimal`, `sheet`, `samples`, `ignore` and
            `sample_column`, as on the command line.
    """
    maps = (Path(name) if name else None for name in (id_map, sample_map))
    reader = Reader(Settings(**settings), next(maps), next(maps))
    matrix = reader.matrix(Path(path), "log" if log else "any")
    if reader.notes:
        warnings.warn("\n".join(reader.notes), stacklevel=2)
    return matrix.frame()
