"""Tables of text, read from any format and written as TSV."""

import io
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet

from gpuomics.io.cells import MISSING, clean_name, guard
from gpuomics.io.files import TextFile, as_written, reading_as, require_few_cells
from gpuomics.io.sheet import Row, Sheet, delimiter_of

__all__ = [
    "MISSING",
    "clean_name",
    "delimiter_of",
    "guard",
    "open_text",
    "read_table",
    "write_table",
]


def open_text(path: Path) -> AbstractContextManager[io.TextIOWrapper]:
    """Text, unpacked and decoded. Failures in the block name the file."""
    return TextFile(path).open()


def read_table(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """Every cell of a delimited file, workbook or Parquet file, or an h5ad's `obs`, as text.

    Titles and comments above the header are skipped, and so are empty rows and columns. Cells
    lose their padding, and are otherwise as written: `MISSING` lists those that mean no value.
    """
    if path.suffix.lower() == ".parquet":
        with reading_as("Parquet", path):
            check_parquet_size(path)
            return _as_text(pd.read_parquet(path))
    if path.suffix.lower() == ".h5ad":
        with reading_as("h5ad", path):
            import anndata

            return _as_text(anndata.read_h5ad(path, backed="r").obs)
    source = Sheet(path, sheet)
    width = len(source.header)
    rows: list[Row] = []
    for row in source.body():
        if any(row.cells[width:]):
            raise source.ragged(row)
        rows.append(row)
        require_few_cells(path, len(rows) * width / source.file.share_read)
    # Some programs leave out the empty cells at the end of a row, but not in the last row alone.
    short = [row for row in rows if len(row.cells) < source.least_width]
    if len(rows) > 2 and short == rows[-1:]:
        raise source.ragged(rows[-1])
    cells = [row.cells[:width] + [""] * (width - len(row.cells)) for row in rows]
    table = pd.DataFrame(cells, columns=source.header, dtype=str)
    return table.loc[:, (table.columns != "") | (table != "").any().to_numpy()]


def check_parquet_size(path: Path) -> None:
    """From its footer, before anything is decoded."""
    footer = pyarrow.parquet.read_metadata(path)
    require_few_cells(path, footer.num_rows * footer.num_columns)


def cell_texts(cells: Any) -> list[str]:
    """A typed column as a delimited file would hold it."""
    return ["" if pd.isna(cell) is True else clean_name(as_written(cell)) for cell in cells]


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(allow_duplicates=True)
    columns = [cell_texts(cells) for _, cells in table.items()]
    return pd.DataFrame(dict(enumerate(columns))).set_axis(cell_texts(table.columns), axis=1)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """TSV with the index first, `NA` for missing, and every digit of each number."""
    table = table.rename(index=guard, columns=guard)
    table.index.names = [guard(name) for name in table.index.names]
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(guard)
    table.to_csv(path, sep="\t", na_rep="NA", lineterminator="\n")
