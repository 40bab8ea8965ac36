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
    """Its arguments are the first such cell, and its place."""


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
    known = pc.if_else(pc.is_in(cells, pa.array(NO_NUMBER)), None, cells)
    known = pc.replace_substring(pc.utf8_lower(known), "\N{MINUS SIGN}", "-")
    valid = pc.match_substring_regex(known, _NUMBER.format(re.escape(mark)))
    if (first := pc.index(valid, False).as_py()) >= 0:
        raise NotANumber(cells[first].as_py(), first)
    return np.asarray(pc.replace_substring(known, ",", ".").cast(pa.float64()))


def numbers_in(table: pd.DataFrame, path: object, whole: bool = False) -> pd.DataFrame:
    """A table of text as numbers. In `whole` ones, 1.300 would be a misread thousand."""
    cells = table.to_numpy(object, na_value="").ravel()
    try:
        mark = decimal_mark(cells[: _JUDGED_ROWS * table.shape[1]]) or "."
        numbers = as_numbers(pa.array(cells, pa.large_string()), mark)
        if whole and len(places := np.flatnonzero(numbers % 1 > 0)):
            raise NotANumber(cells[places[0]], places[0])
    except NotANumber as error:
        cell, place = error.args
        raise InputError(
            f"In {path}, the column {table.columns[place % table.shape[1]]!r} must hold "
            f"{'whole ' * whole}numbers, but has {cell!r}. Write them plainly, without thousands "
            "separators or units."
        ) from None
    return pd.DataFrame(numbers.reshape(table.shape), table.index, table.columns, copy=True)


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
