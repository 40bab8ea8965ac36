"""The rows below a header, parsed by Arrow."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.csv

from gpuomics.errors import InputError
from gpuomics.io.text.cells import clean_row, plain
from gpuomics.io.text.sheet import Row, Sheet

_CHUNK_CHARACTERS = 2**24
_LEAST_BLOCK_BYTES = 2**21


class Unparsed(InputError):
    """Arrow refused a cell among `rows`, and says neither its line nor the fix."""

    def __init__(self, message: str, rows: list[list[str]]) -> None:
        super().__init__(message)
        self.rows = rows


class Body:
    """Rows may leave out their last cells, down to `least_width`."""

    def __init__(self, sheet: Sheet, least_width: int) -> None:
        self._sheet, self._least_width = sheet, least_width
        self.short_rows = 0

    def tables(self, schema: pa.Schema, **conversion: Any) -> Iterator[pa.Table]:
        """The body in chunks. `schema` names columns by their places; `conversion` is Arrow's."""
        for lines in self._tidy_lines():
            chunk = "".join(lines).encode()
            # Every block costs time for every column, so wide tables get one block a thread.
            block = max(len(chunk) // pa.cpu_count() + 1, _LEAST_BLOCK_BYTES)
            try:
                table = pyarrow.csv.read_csv(
                    pa.py_buffer(chunk),
                    pyarrow.csv.ReadOptions(
                        block_size=block,
                        column_names=list(map(str, range(len(self._sheet.header)))),
                    ),
                    pyarrow.csv.ParseOptions(delimiter=self._sheet.delimiter),
                    pyarrow.csv.ConvertOptions(
                        column_types=schema, include_columns=schema.names, **conversion
                    ),
                )
            except pa.ArrowInvalid as error:
                rows = [row.cells for row in self._sheet.split(lines)]
                for cells in (cells for cells in rows if len(cells) != len(self._sheet.header)):
                    raise self._sheet.ragged(self._row_of(cells)) from error
                raise Unparsed(f"Cannot read {self._sheet.path}: {error}", rows) from error
            if len(table) < len(lines):
                raise self._open_quote(next(line for line in lines if '"' in line))
            yield table

    def _tidy_lines(self) -> Iterator[list[str]]:
        """The body as Arrow needs it: a line a row, of one width, without padding."""
        mark, gaps = self._sheet.delimiter, len(self._sheet.header) - 1
        padding = re.compile(f' (?:(?<=[{mark}"] )|["{mark}\\n]|$)' if mark != " " else " $")
        with self._sheet.file.open() as text:
            text.reconfigure(newline=None)
            for _ in range(self._sheet.start):
                text.readline()
            while chunk := text.readlines(_CHUNK_CHARACTERS):
                lines, kept = iter(chunk), []
                for line in lines:
                    tidy = (
                        line.count(mark) == gaps
                        and line.isascii()
                        and not ('"' in line and line.count('"') % 2)
                        and not (" " in line and padding.search(line))
                        and not ("'" in line and f"{mark}'" in line)
                        and line != "\n"
                    )
                    kept.append(line if tidy else self._tidied(line, chain(lines, text)))
                if any(kept):
                    yield list(filter(None, kept))

    def _tidied(self, line: str, later: Iterable[str]) -> str:
        """The row that starts on `line`, and may go on in `later` ones. Empty if it is no row."""
        width, mark = len(self._sheet.header), self._sheet.delimiter
        raw = next(self._sheet.csv_reader(chain([line], later)))
        cells = clean_row(raw)
        if any("\n" in cell and cell.count(mark) >= width - 1 for cell in cells):
            raise self._open_quote(line)
        if not any(cells) or self._sheet.is_remark(cells):
            return ""
        if len(cells) < self._least_width or any(cells[width:]):
            raise self._sheet.ragged(self._row_of(cells))
        self.short_rows += len(cells) < self._sheet.least_width
        quoted = (plain(cell.strip()).replace('"', '""') for cell in (raw + [""] * width)[:width])
        return mark.join(f'"{cell}"' for cell in quoted) + "\n"

    def _row_of(self, cells: list[str]) -> Row:
        """The first row that is as long as `cells`, and starts as they do."""
        rows = (row for row in self._sheet.body() if len(row.cells) == len(cells))
        return next(row for row in rows if plain(row.cells[0]) == plain(cells[0]))

    def _open_quote(self, line: str) -> InputError:
        """The error for a line whose row would get the values of a later one."""
        return InputError(
            f"In {self._sheet.path}, the line that starts with {line.rstrip()[:40]!r} opens a "
            "quote and does not close it. Close or remove it."
        )
