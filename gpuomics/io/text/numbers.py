"""Cells of text as numbers."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpuomics.errors import InputError
from gpuomics.io.text.cells import MISSING_NUMBER, is_numeral

NO_NUMBER = sorted(
    {
        case(mark)
        for mark in MISSING_NUMBER
        for case in (str, str.lower, str.upper, str.title, str.capitalize)
    }
)
_NUMBER = r"^[-+]?((\d+{0}?\d*|{0}\d+)(e[-+]?\d+)?|inf|infinity)$"
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_JUDGED_ROWS = 100


class NotANumber(ValueError):
    """Its argument is the first such cell."""


def decimal_mark(cells: Iterable[str]) -> str | None:
    """A point or a comma; None if every comma could as well separate thousands."""
    commas = []
    for cell in cells:
        if "." in cell and is_numeral(cell):
            return "."
        if "," in cell and is_numeral(cell):
            commas.append(cell)
    if not commas:
        return "."
    return None if all(map(_MAY_BE_THOUSANDS.fullmatch, commas)) else ","


def as_numbers(cells: Any, mark: str) -> np.ndarray:
    """An Arrow column of text, with NaN where it is missing."""
    known = pc.utf8_lower(pc.if_else(pc.is_in(cells, pa.array(NO_NUMBER)), None, cells))
    valid = pc.match_substring_regex(known, _NUMBER.format(re.escape(mark)))
    if (first := pc.index(valid, False).as_py()) >= 0:
        raise NotANumber(cells[first].as_py())
    return np.asarray(pc.replace_substring(known, ",", ".").cast(pa.float64()))


def numbers_in(table: pd.DataFrame, path: object, whole: bool = False) -> pd.DataFrame:
    """A table of text as numbers. In `whole` ones, 1.300 would be a misread thousand."""
    columns = [cells for _, cells in table.astype(str).fillna("").items()]
    first = (cell for cells in columns for cell in cells[:_JUDGED_ROWS].tolist())
    mark = decimal_mark(first) or "."
    numbers = np.empty(table.shape[::-1])
    for row, cells in zip(numbers, columns, strict=True):
        try:
            row[:] = as_numbers(pa.array(cells), mark)
            if whole and (row % 1 > 0).any():
                raise NotANumber(next(iter(cells[row % 1 > 0])))
        except NotANumber as error:
            raise InputError(
                f"In {path}, the column {cells.name!r} must hold {'whole ' * whole}numbers, but "
                f"has {error.args[0]!r}. Write them plainly, without thousands separators or units."
            ) from None
    return pd.DataFrame(numbers.T, table.index, table.columns, copy=False)


def with_points(cells: pd.Series) -> pd.Series | None:
    """Numbers with decimal commas get points, and other text stays. None if that is in doubt."""
    commas = cells[cells.str.contains(",", regex=False)]
    if commas.empty:
        return cells
    try:
        as_numbers(pa.array(cells), ",")
    except NotANumber:
        return cells
    return cells.str.replace(",", ".") if decimal_mark(commas) else None
