"""Chosen columns of delimited text, as text and as numbers."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gpuomics.errors import InputError
from gpuomics.io.text.cells import clean_row, is_comment, is_missing, is_numeral, is_word
from gpuomics.io.text.numbers import NO_NUMBER, NotANumber, as_numbers, decimal_mark
from gpuomics.io.text.sheet import Sheet
from gpuomics.tables.arrays import Array

_BATCH_CELLS = 10**6
_LARGE_BYTES = 2**20
_WIDE = 2_500  # columns


class Columns(NamedTuple):
    """Columns by their place in the header."""

    texts: dict[int, list[str]]  # those asked for, and the candidates that hold words
    numbers: list[int]  # the other candidates
    values: Array  # a row for each of `numbers`


def read_columns(
    sheet: Sheet, texts: list[int], candidates: list[int], least: int, decimal: str | None = None
) -> Columns:
    """A candidate is read as numbers unless it holds words. Rows may end after `least` cells."""
    sure = [place for place in candidates if _starts_with_number(sheet, place)]
    others = sorted({*texts, *candidates} - {*sure})
    mark = {"point": ".", "comma": ","}[decimal] if decimal else _decimal_mark(sheet, sure)
    cells: dict[int, list[str]] = {place: [] for place in others}
    blocks = []
    try:
        for columns, block in _parser(sheet)(sheet, others, sure, mark, least):
            blocks.append(block)
            for place, column in zip(others, columns, strict=True):
                cells[place] += column
        values = blocks[0] if len(blocks) == 1 else np.hstack([np.empty((len(sure), 0)), *blocks])
        # A column that starts with no number may still hold some further down.
        if late := [k for k in others if k not in texts and not _holds_words(cells[k])]:
            rows = [as_numbers(pa.array(cells.pop(k), pa.string()), mark) for k in late]
            values = np.vstack([values, *rows])[np.argsort(sure + late)]
    except NotANumber as error:
        raise _not_a_number(sheet, error.args[0], {*candidates} - {*texts}, mark) from None
    for column in cells.values():
        _refuse_open_quote(sheet, column)
    return Columns(cells, sorted(sure + late), values)


Batches = Iterator[tuple[list[list[str]], np.ndarray]]  # columns of text, and columns of numbers


def _parser(sheet: Sheet) -> Callable[..., Batches]:
    """Arrow is many times quicker than the csv module, but takes no padding and no uneven rows."""
    mark, opening = sheet.delimiter, sheet.file.opening
    padding = (f"{mark} ", f" {mark}", '" ' if mark != " " else "  ", "\N{NO-BREAK SPACE}")
    odd = (*padding, f"{mark}'", "\N{MINUS SIGN}")
    large = sheet.file.size > _LARGE_BYTES
    even = all(len(row.cells) == len(sheet.header) for row in sheet.head)
    # Looking for one character is far quicker than for two, and mostly settles it.
    tidy = not any(all(c in opening for c in part) and part in opening for part in odd)
    return _by_arrow if large and even and tidy else _by_csv


def _by_csv(sheet: Sheet, texts: list[int], numbers: list[int], mark: str, least: int) -> Batches:
    body = (row.cells for row in sheet.body(least))
    while rows := list(islice(body, _BATCH_CELLS // len(sheet.header) + 1)):
        cells = pa.array([row[place] for row in rows for place in numbers], pa.string())
        values = as_numbers(cells, mark).reshape(len(rows), len(numbers)).T.copy()
        yield [[row[place] for row in rows] for place in texts], values


def _by_arrow(sheet: Sheet, texts: list[int], numbers: list[int], mark: str, least: int) -> Batches:
    types = {str(k): pa.string() for k in texts} | {str(k): pa.float64() for k in numbers}
    width, absent = len(sheet.header), NO_NUMBER
    if width > _WIDE:  # Arrow indexes the list anew for each column, at 40 KB a column
        absent = [
            cell for cell in absent if cell in ("NA", "NaN", "nan") or cell in sheet.file.opening
        ]
    try:
        table = pyarrow.csv.read_csv(
            sheet.file.for_arrow(),
            pyarrow.csv.ReadOptions(
                # Every block costs time for every column, so wide tables get large blocks.
                block_size=min(max(2**12 * width, 2**19), 2**26),
                use_threads=pa.cpu_count() > 1,
                skip_rows_after_names=sheet.start,
                column_names=list(map(str, range(width))),
            ),
            _dialect(sheet.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=absent,
                decimal_point=mark,
            ),
        )
    except pa.ArrowInvalid:
        # The file is untidy further down. It is read, or refused, as a small file would be.
        yield from _by_csv(sheet, texts, numbers, mark, least)
        return
    columns = [clean_row(table[str(place)].to_numpy().tolist()) for place in texts]
    values = table.select(range(len(texts), len(types))).to_pandas().to_numpy(np.float64).T
    values.setflags(write=True)  # pandas guards the array, but is done with it
    yield columns, values


@cache  # so that no thread of Arrow's is the last to hold the handler, and frees it at exit
def _dialect(delimiter: str) -> pyarrow.csv.ParseOptions:
    def skip_remarks(row: Any) -> str:
        text = row.text.strip(f'{delimiter} "')
        return "skip" if not text or is_comment([text]) else "error"

    return pyarrow.csv.ParseOptions(delimiter=delimiter, invalid_row_handler=skip_remarks)


def _top(sheet: Sheet, place: int) -> Iterator[str]:
    return (row.cells[place] for row in sheet.head if place < len(row.cells))


def _starts_with_number(sheet: Sheet, place: int) -> bool:
    return is_numeral(next((cell for cell in _top(sheet, place) if not is_missing(cell)), ""))


def _holds_words(column: list[str]) -> bool:
    """By distinct cells, so that an unknown mark for missing values does not outvote numbers."""
    cells = set(column)
    return sum(map(is_word, cells)) > sum(map(is_numeral, cells))


def _decimal_mark(sheet: Sheet, places: list[int]) -> str:
    mark = decimal_mark(cell for place in places for cell in _top(sheet, place))
    if mark or sheet.delimiter == ";":  # as spreadsheets write where the comma is decimal
        return mark or ","
    cell = next(cell for place in places for cell in _top(sheet, place) if "," in cell)
    raise InputError(
        f"Line {next(row.line for row in sheet.head if cell in row.cells)} of {sheet.path} has "
        f"{cell!r}, and the comma could mark decimals or thousands. For decimals, use --per-file "
        "FILE decimal=comma; for thousands, save the file without those separators."
    )


def _not_a_number(sheet: Sheet, cell: str, places: set[int], mark: str) -> InputError:
    rows = (row for row in sheet.body(1) if cell in row.cells)
    line, cells, place = next((*row, k) for row in rows for k in places if row.cells[k] == cell)
    if is_numeral(cell):
        fix = (
            f"The file's decimal mark was taken to be {mark!r} (--per-file FILE decimal=comma or "
            "decimal=point). Write plain numbers, without thousands separators, brackets or units."
        )
    elif not any(map(is_numeral, cells[1:])):
        fix = "The line holds no numbers: if it is a second header, units or a note, remove it."
    else:
        fix = (
            "Cells must be numbers, or empty or NA. Correct it, or leave a column of annotation "
            "out with --per-file FILE ignore=COLUMN."
        )
    return InputError(
        f"Line {line} of {sheet.path} has {cell!r} for {cells[0][:40]!r} in column "
        f"{sheet.header[place]!r}. {fix}"
    )


def _refuse_open_quote(sheet: Sheet, column: list[str]) -> None:
    """A stray quote swallows the rest of its row, which then gets the values of a later one."""
    for cell in column:
        if "\n" in cell and cell.count(sheet.delimiter) >= len(sheet.header) - 1:
            raise InputError(
                f"In {sheet.path}, the cell that starts with {cell.splitlines()[0][:40]!r} opens "
                "a quote and does not close it. Close or remove it."
            )
