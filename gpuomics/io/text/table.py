"""Tables of text, read from any format."""

import io
from collections import deque
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from gpuomics.io.sources import InMemory, Source
from gpuomics.io.text.body import Body
from gpuomics.io.text.cells import clean_column, clean_row
from gpuomics.io.text.files import TextFile, as_written, reading_as, require_few_cells
from gpuomics.io.text.sheet import Sheet


def open_text(path: Path) -> AbstractContextManager[io.TextIOWrapper]:
    """Text, unpacked and decoded. Failures in the block name the file."""
    return TextFile(path).open()


def read_table(path: Source, sheet: str | None = None) -> pd.DataFrame:
    """Every cell of a delimited file, workbook or Parquet file, or an h5ad's `obs`, as text.

    Titles and comments above the header are skipped, and so are empty rows and columns. Cells
    lose their padding, and are otherwise as written: `MISSING` lists those that mean no value.
    """
    if isinstance(path, InMemory):
        return _as_text(path.table())
    if path.suffix.lower() == ".parquet":
        with reading_as("Parquet", path):
            check_parquet_size(path)
            return _as_text(pd.read_parquet(path))
    if path.suffix.lower() == ".h5ad":
        with reading_as("h5ad", path):
            import anndata

            return _as_text(anndata.read_h5ad(path, backed="r").obs)
    source = Sheet(path, sheet)
    schema = pa.schema((str(place), pa.large_string()) for place in range(len(source.header)))
    body, chunks = Body(source, least_width=1), [schema.empty_table()]
    for chunk in body.tables(schema):
        chunks.append(chunk)
        require_few_cells(path, sum(map(len, chunks)) * len(schema) / source.file.share_read)
    columns = pa.table(list(map(clean_column, pa.concat_tables(chunks).columns)), schema=schema)
    table = columns.to_pandas().set_axis(source.header, axis=1)
    # Some programs leave out the empty cells at the end of a row, but not in the last row alone.
    if body.short_rows == 1 and len(table) > 2:
        (last,) = deque(source.body(), 1)
        if len(last.cells) < source.least_width:
            raise source.ragged(last)
    filled = (table != "").to_numpy(bool)
    table = table.loc[filled.any(axis=1), (table.columns != "") | filled.any(axis=0)]
    return table.reset_index(drop=True)


def check_parquet_size(path: Path) -> None:
    """From its footer, before anything is decoded."""
    footer = pyarrow.parquet.read_metadata(path)
    require_few_cells(path, footer.num_rows * footer.num_columns)


def cell_texts(cells: Any) -> list[str]:
    """A typed column as a delimited file would hold it."""
    cells = pd.Series(cells, dtype=getattr(cells, "dtype", object))
    if isinstance(cells.dtype, pd.StringDtype):
        return clean_row(cells.fillna("").tolist())
    cells = cells.astype(object)
    return clean_row(list(map(as_written, cells.mask(cells.isna(), "").tolist())))


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(allow_duplicates=True)
    columns = [cell_texts(cells) for _, cells in table.items()]
    return pd.DataFrame(dict(enumerate(columns))).set_axis(cell_texts(table.columns), axis=1)
