"""A report's main table, packed for `searchable.js` to search and sort in the browser.

Each column is a compressed array of 32-bit integers. A column of text holds places in a list of
its distinct values. A column of numbers holds the digits of each, and then their powers of ten.
"""

import base64
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

MOST_BYTES = 20_000_000
MOST_ROWS = 2_000_000
MOST_COLUMNS = 200
SIGNIFICANT_DIGITS = 4
_BEYOND_FLOATS = 999  # as a power of ten, this turns 1 into infinity and 0 into NaN


class PackedColumn(NamedTuple):
    """`texts` is None for numbers, and otherwise has a distinct value on each line, in order."""

    heading: str
    integers: str
    texts: str | None


class PackedTable(NamedTuple):
    """As much of a table as a page should hold."""

    columns: list[PackedColumn]
    rows: int
    all_columns: int
    all_rows: int


def pack(table: pd.DataFrame) -> PackedTable:
    """Columns are taken from the left until the page is full, so every row can still be found."""
    shown = table.iloc[:MOST_ROWS, :MOST_COLUMNS]
    levels = map(shown.index.get_level_values, range(shown.index.nlevels))
    columns, size = list[PackedColumn](), 0
    for values in (*levels, *(values for _, values in shown.items())):
        column = _column(values)
        size += len(column.integers) + len(column.texts or "")
        if columns and size > MOST_BYTES:
            break
        columns.append(column)
    return PackedTable(columns, len(shown), table.index.nlevels + table.shape[1], len(table))


def _column(values: pd.Index | pd.Series) -> PackedColumn:
    heading = "" if values.name is None else str(values.name)
    if values.dtype.kind in "fiu":
        return PackedColumn(
            heading, _packed(_decimal(values.to_numpy(float, na_value=np.nan))), None
        )
    codes, distinct = pd.factorize(values)
    texts = [_one_line(value) for value in distinct.tolist()]
    order = sorted(range(len(texts)), key=lambda place: texts[place].casefold())
    # A missing value has the code -1, and keeps it.
    ranks = np.append(np.argsort(order), -1)
    return PackedColumn(heading, _packed(ranks[codes]), "\n".join(texts[place] for place in order))


def _one_line(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value).replace("\n", " ").replace("\r", " ")


def _decimal(numbers: np.ndarray) -> np.ndarray:
    """Digits, then powers of ten. Whole numbers below a billion are exact."""
    finite = np.isfinite(numbers)
    values = np.where(finite, numbers, 0)
    sizes = np.floor(np.log10(np.where(values == 0, 1, abs(values))))
    powers = np.clip(sizes + 1 - SIGNIFICANT_DIGITS, -307, None)
    powers[(sizes < 9) & ((powers > 0) | (values == np.rint(values)))] = 0
    digits = np.where(finite, np.rint(values / 10**powers), np.nan_to_num(np.sign(numbers)))
    return np.concatenate([digits, np.where(finite, powers, _BEYOND_FLOATS)])


def _packed(integers: np.ndarray) -> str:
    """All the lowest bytes come first, then the next, and so on, which compresses far better."""
    planes = integers.astype("<i4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()
