"""Matrices of features x samples, from TSV, CSV or Parquet."""

import csv
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gpuomics.backend.parquet import read_parquet
from gpuomics.errors import InputError
from gpuomics.io.text import MISSING, clean_name, delimiter_of, open_text
from gpuomics.tables.matrix import Matrix, numbers_of, refuse_infinities, row_names
from gpuomics.tables.names import as_text, require_unique

_BLOCK_BYTES = 2**24


def read_matrix(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a file of features x samples as a table of samples x features.

    The file is TSV or CSV, gzipped or not, or Parquet. Its first column names the features.
    """
    return load_matrix(Path(path)).frame()


def load_matrix(path: Path, on_gpu: bool = False) -> Matrix:
    """As `read_matrix`. With `on_gpu`, Parquet is decoded on the GPU and stays there."""
    matrix = _from_parquet(path, on_gpu) if path.suffix == ".parquet" else _from_text(path)
    if matrix.values.size == 0:
        raise InputError(
            f"{path} holds no values. It needs a header of sample names, and a row per feature."
        )
    for kind, names in (("sample", matrix.samples), ("feature", matrix.features)):
        if "" in names:
            place = names.tolist().index("") + 1
            raise InputError(f"{path} has values without a name, in {kind} number {place}.")
        require_unique(names, kind, str(path))
    refuse_infinities(matrix)
    return matrix


def _from_text(path: Path) -> Matrix:
    with open_text(path) as text:
        first = text.readline()
        delimiter = delimiter_of(first)
        header = next(csv.reader([first], delimiter=delimiter), [])
        second = next((row for row in csv.reader(text, delimiter=delimiter) if row), [])
        if (len(header) < 2 and len(second) != 2) or len(second) > len(header) + 1:
            raise InputError(
                f"The first line of {path} is not a header of sample names, separated by tabs, "
                f"commas or semicolons: {first.strip()[:60]!r}. Remove any title above the header."
            )
        # R's write.table leaves out the cell above the row names.
        samples = [clean_name(name) for name in header[len(second) <= len(header) :]]
        if not second:
            return Matrix(np.empty((0, 0)), as_text([]), as_text([]), str(path))
        try:
            table = _parse(path, delimiter, samples)
        except pa.ArrowInvalid as error:
            raise InputError(f"Cannot read {path}: {error}") from error
    values = np.empty((len(samples), len(table)))
    for row, column in zip(values, table.columns[1:], strict=True):
        row[:] = column.to_numpy()
    features = [clean_name(name) for name in table.column(0).to_pylist()]
    del table
    pa.default_memory_pool().release_unused()
    matrix = Matrix(values, pd.Index(samples), pd.Index(features), str(path))
    if "" in samples or "" in features:  # the empty rows and columns that spreadsheets leave
        matrix = matrix.take_samples(
            np.flatnonzero((matrix.samples != "") | (matrix.observed(1) > 0))
        )
        matrix = matrix.take_features(
            np.flatnonzero((matrix.features != "") | (matrix.observed() > 0))
        )
    return matrix


def _parse(path: Path, delimiter: str, samples: list[str]) -> pa.Table:
    columns = [str(number) for number in range(len(samples) + 1)]

    def parse(cell_type: pa.DataType, threads: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                use_threads=threads, block_size=_BLOCK_BYTES, skip_rows=1, column_names=columns
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(columns, cell_type) | {"0": pa.string()},
                null_values=MISSING,
            ),
        )

    try:
        return parse(pa.float64(), threads=True)
    except pa.ArrowInvalid:
        table = parse(pa.string(), threads=False)  # raises for a ragged row, with its number
        for sample, column in zip(samples, table.columns[1:], strict=True):
            cells = column.to_pandas()
            bad = pd.to_numeric(cells, errors="coerce").isna() & ~cells.isin(MISSING)
            if bad.any():
                row = int(bad.argmax())
                raise InputError(
                    f"{path} has {cells[row]!r} for {table.column(0)[row].as_py()!r} in column "
                    f"{sample!r}. Cells must be numbers with a decimal point, or empty or NA; "
                    "remove any column of annotations."
                ) from None
        raise


def _from_parquet(path: Path, on_gpu: bool) -> Matrix:
    try:
        table: Any = read_parquet(path, on_gpu)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
    if len(table.columns) and table.dtypes.iloc[0].kind not in "fiu":
        table = table.set_index(table.columns[0])
    samples, features = (pd.Index(list(map(str, n))) for n in (table.columns, row_names(table)))
    return Matrix(numbers_of(table, str(path)).T, samples, features, str(path))
