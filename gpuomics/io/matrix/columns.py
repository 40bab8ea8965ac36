"""Chosen columns of a table, as text and as numbers, from delimited text or from Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpuomics.backend.parquet import read_parquet
from gpuomics.errors import InputError
from gpuomics.io.settings import Settings
from gpuomics.io.text.body import Body, Unparsed
from gpuomics.io.text.cells import (
    clean_column,
    clean_name,
    is_missing,
    is_numeral,
    is_word,
    plain,
)
from gpuomics.io.text.files import reading_as, require_few_cells
from gpuomics.io.text.numbers import NO_NUMBER, NotANumber, as_numbers, decimal_mark
from gpuomics.io.text.sheet import Sheet
from gpuomics.io.text.table import cell_texts, check_parquet_size
from gpuomics.tables.arrays import Array
from gpuomics.tables.matrix import numbers_of, row_names


class Columns(NamedTuple):
    """Columns by their place in the header."""

    texts: dict[int, list[str]]
    numbers: list[int]  # those of the candidates that are not text
    values: Array  # a row for each of `numbers`


class TextColumns:
    """Arrow parses a chunk of lines at a time."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.sheet = Sheet(path, settings.sheet)
        self.header, self.format = self.sheet.header, self.sheet.format
        self.trimmed_rows = False  # whether a row may end after the last column that is needed
        self._mark = {"point": ".", "comma": ",", None: ""}[settings.decimal]

    def first_cells(self, place: int) -> Iterator[str]:
        """The top of a column."""
        return (row.cells[place] for row in self.sheet.head if place < len(row.cells))

    def read(self, texts: list[int], candidates: list[int]) -> Columns:
        """Of `candidates`, those are numbers whose cells are mostly meant as such."""
        sure = [place for place in candidates if self._starts_with_number(place)]
        doubtful = sorted(set(candidates) - set(sure))
        self._mark = self._mark or self._decimal_mark(sure)
        schema = pa.schema(
            [(str(place), pa.string()) for place in [*texts, *doubtful]]
            + [(str(place), pa.float64()) for place in sure]
        )
        row_of = {place: row for row, place in enumerate(candidates)}
        table, values = self._gather(schema, [row_of[place] for place in sure], len(candidates))
        words = {place for place in doubtful if _holds_words(table[str(place)])}
        for place in sorted(set(doubtful) - words):
            values[row_of[place], : len(table)] = self._numbers(table[str(place)], place)
        numbers = [place for place in candidates if place not in words]
        names = {place: clean_column(table[str(place)]).to_pylist() for place in texts}
        pa.default_memory_pool().release_unused()
        return Columns(names, numbers, _packed(values, [row_of[k] for k in numbers], len(table)))

    def _starts_with_number(self, place: int) -> bool:
        return is_numeral(next((c for c in self.first_cells(place) if not is_missing(c)), ""))

    def _decimal_mark(self, places: list[int]) -> str:
        def cells() -> Iterator[tuple[int, str]]:
            for line, row in self.sheet.head:
                yield from ((line, row[place]) for place in places if place < len(row))

        mark = decimal_mark(cell for _, cell in cells())
        if mark or self.sheet.delimiter == ";":  # as spreadsheets write where the comma is decimal
            return mark or ","
        line, cell = next((line, c) for line, c in cells() if "," in c and is_numeral(c))
        raise InputError(
            f"Line {line} of {self.sheet.path} has {cell!r}, and the comma could mark decimals or "
            "thousands. For decimals, use --per-file FILE decimal=comma; for thousands, save the "
            "file without those separators."
        )

    def _gather(self, schema: pa.Schema, rows: list[int], height: int) -> tuple[pa.Table, Array]:
        """The text columns; and the others, which come last, in `rows` of an array with room.

        Numbers go straight to their place, so that the matrix is never held twice.
        """
        split, filled = len(schema) - len(rows), 0
        texts, values = [schema.empty_table().select(range(split))], np.empty((height, 0))
        for table in self._chunks(schema):
            expected = (filled + len(table)) / min(self.sheet.file.share_read, 1)
            require_few_cells(self.sheet.path, expected * len(schema))
            if filled + len(table) > values.shape[1]:
                earlier, values = values, np.empty((height, int(1.05 * expected) + 1))
                values[:, :filled] = earlier[:, :filled]
            texts.append(table.select(range(split)))
            for batch in table.select(range(split, len(schema))).to_batches():
                if rows and len(batch):
                    block = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
                    values[rows, filled : filled + len(batch)] = block.T
                    filled += len(batch)
            filled = sum(map(len, texts))
        return pa.concat_tables(texts), values

    def _chunks(self, schema: pa.Schema) -> Iterator[pa.Table]:
        least = max(map(int, schema.names)) + 1 if self.trimmed_rows else self.sheet.least_width
        body = Body(self.sheet, least)
        try:
            yield from body.tables(schema, null_values=NO_NUMBER, decimal_point=self._mark)
        except Unparsed as error:
            for place in (int(field.name) for field in schema if field.type != pa.string()):
                self._numbers(pa.array([cells[place] for cells in error.rows], pa.string()), place)
            raise

    def _numbers(self, cells: Any, place: int) -> np.ndarray:
        try:
            return as_numbers(cells, self._mark)
        except NotANumber as error:
            raise self._not_a_number(clean_name(error.args[0]), place) from None

    def _not_a_number(self, cell: str, place: int) -> InputError:
        rows = self.sheet.body()
        line, cells = next(r for r in rows if [*map(plain, r.cells[place : place + 1])] == [cell])
        if is_numeral(cell):
            fix = (
                f"The file's decimal mark was taken to be {self._mark!r} (--per-file FILE "
                "decimal=comma or decimal=point). Write plain numbers, without thousands "
                "separators, brackets or units."
            )
        elif not any(map(is_numeral, cells[1:])):
            fix = "The line holds no numbers: if it is a second header, units or a note, remove it."
        else:
            fix = (
                "Cells must be numbers, or empty or NA. Correct it, or leave a column of "
                "annotation out with --per-file FILE ignore=COLUMN."
            )
        return InputError(
            f"Line {line} of {self.sheet.path} has {cell!r} for {cells[0][:40]!r} in column "
            f"{self.header[place]!r}. {fix}"
        )


def _packed(values: np.ndarray, rows: list[int], length: int) -> np.ndarray:
    """`values[rows, :length]` for ascending `rows`, made contiguous in place."""
    packed = values.reshape(-1)[: len(rows) * length].reshape(len(rows), length)
    for target, row in zip(packed, rows, strict=True):
        target[:] = values[row, :length]
    return packed


def _holds_words(column: pa.ChunkedArray) -> bool:
    """By distinct cells, so that an unknown mark for missing values does not outvote numbers."""
    cells = [cell.strip() for cell in pc.unique(column).to_pylist()]
    return sum(map(is_word, cells)) > sum(map(is_numeral, cells))


class ParquetColumns:
    """With `on_gpu`, the numbers are decoded on the GPU and stay there."""

    format = "Parquet"

    def __init__(self, path: Path, on_gpu: bool) -> None:
        with reading_as("Parquet", path):
            check_parquet_size(path)
            table = read_parquet(path, on_gpu)
        self._path, self._index = path, row_names(table)
        named_by_first = len(table.columns) and table.dtypes.iloc[0].kind not in "fiub"
        if named_by_first and self._index.name is None and self._index.dtype.kind == "i":
            table = table.set_index(table.columns[0])
            self._index = row_names(table)
        self._table, self._names = table, [None, *table.columns]
        self._numeric = [False, *(dtype.kind in "fiub" for dtype in table.dtypes)]
        self._index = self._index.get_level_values(0)
        self.header = cell_texts([self._index.name, *table.columns])

    def first_cells(self, place: int) -> Iterator[str]:
        """The top of a column."""
        return iter(cell_texts(self._column(place)[:100]))

    def read(self, texts: list[int], candidates: list[int]) -> Columns:
        """Of `candidates`, those are numbers that are stored as such."""
        numbers = [place for place in candidates if self._numeric[place]]
        table = self._table[[self._names[place] for place in numbers]]
        values = (
            numbers_of(table, str(self._path)).T if numbers and len(table) else np.empty((0, 0))
        )
        return Columns({k: cell_texts(self._column(k)) for k in texts}, numbers, values)

    def _column(self, place: int) -> pd.Index:
        name = self._names[place]
        return row_names(self._table[[name]].set_index(name)) if place else self._index
