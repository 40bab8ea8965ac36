"""The one way into a table, whatever its format."""

import io
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet

from gpuomics.backend.parquet import read_parquet
from gpuomics.io.sources import InMemory, Source
from gpuomics.io.text.cells import clean_row
from gpuomics.io.text.columns import Columns, read_columns
from gpuomics.io.text.files import TextFile, as_written, reading_as, require_few_cells
from gpuomics.io.text.sheet import Sheet
from gpuomics.tables.matrix import numbers_of, row_names
from gpuomics.tables.names import by_first_level


class Typed:
    """A table whose cells have types: Parquet, an h5ad's `obs`, or one in memory.

    Its index comes first, as it would in a text file. With `on_gpu`, numbers stay on the GPU.
    """

    def __init__(self, path: Source, on_gpu: bool = False) -> None:
        self.path, self.format = path, Path(path.name).suffix[1:].title()
        table = path.table() if isinstance(path, InMemory) else _stored(path, on_gpu)
        index = row_names(table)
        numbered = isinstance(index, pd.RangeIndex) and index.name is None
        self._levels = [] if numbered else [index.get_level_values(k) for k in range(index.nlevels)]
        self._table = table
        self.header = cell_texts([*(k.name for k in self._levels), *by_first_level(table.columns)])

    def read(self, texts: list[int], candidates: list[int]) -> Columns:
        """Of `candidates`, those are numbers that are stored as such."""
        first = len(self._levels)
        kinds = ["O"] * first + [dtype.kind for dtype in self._table.dtypes]
        numbers = [place for place in candidates if kinds[place] in "fiub"]
        table = self._table.iloc[:, [place - first for place in numbers]]
        values = numbers_of(table, str(self.path)).T if table.size else np.empty((0, 0))
        words = {
            k: cell_texts(self._levels[k] if k < first else self._table.iloc[:, k - first])
            for k in sorted({*texts, *candidates} - {*numbers})
        }
        return Columns(words, numbers, values)


def _stored(path: Path, on_gpu: bool) -> Any:
    if path.suffix.lower() == ".h5ad":
        with reading_as("h5ad", path):
            import anndata

            return anndata.read_h5ad(path, backed="r").obs
    with reading_as("Parquet", path):
        footer = pyarrow.parquet.read_metadata(path)
        require_few_cells(path, footer.num_rows * footer.num_columns)
        return read_parquet(path, on_gpu)


def open_table(
    path: Source, sheet: str | None = None, on_gpu: bool = False, spaces: bool = True
) -> Sheet | Typed:
    """A table whose header is known, and whose rows have not been read yet."""
    if isinstance(path, InMemory) or path.suffix.lower() in (".parquet", ".h5ad"):
        return Typed(path, on_gpu)
    return Sheet(path, sheet, spaces)


def open_text(path: Path) -> AbstractContextManager[io.TextIOWrapper]:
    """Text, unpacked and decoded. Failures in the block name the file."""
    return TextFile(path).open()


def read_table(path: Source, sheet: str | None = None) -> pd.DataFrame:
    """Every cell of a delimited file, workbook or Parquet file, or an h5ad's `obs`, as text.

    Titles and comments above the header are skipped, and so are empty rows and columns. Cells
    lose their padding, and are otherwise as written: `MISSING` lists those that mean no value.
    """
    return text_of(open_table(path, sheet))


def text_of(source: Sheet | Typed, places: list[int] | None = None) -> pd.DataFrame:
    """As `read_table`, of a table that is open, and of all its columns or of those at `places`."""
    places = list(range(len(source.header))) if places is None else places
    read = (
        source.read(places, [])
        if isinstance(source, Typed)
        else read_columns(source, places, [], 1)
    )
    kept = [place for place in places if source.header[place] or any(read.texts[place])]
    table = pd.DataFrame({place: read.texts[place] for place in kept}, dtype=str)
    if isinstance(source, Sheet):
        table = table[(table != "").any(axis=1)].reset_index(drop=True)
    return table.set_axis([source.header[place] for place in kept], axis=1)


def cell_texts(cells: Any) -> list[str]:
    """A typed column as a delimited file would hold it."""
    cells = cells.to_pandas() if hasattr(cells, "to_pandas") else cells
    cells = pd.Series(cells, dtype=getattr(cells, "dtype", object))
    if isinstance(cells.dtype, pd.StringDtype):
        return clean_row(cells.fillna("").tolist())
    pairs = zip(cells.astype(object).tolist(), cells.isna().tolist(), strict=True)
    return clean_row(["" if absent else as_written(cell) for cell, absent in pairs])
