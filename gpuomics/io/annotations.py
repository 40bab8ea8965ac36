"""Lists of names, and tables of sample labels."""

import csv
import difflib
from pathlib import Path

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.text import MISSING, clean_name, delimiter_of, open_text
from gpuomics.tables.names import examples, require_unique


def read_names(path: Path) -> list[str]:
    """The first cell of each line, without repeats."""
    names = list(dict.fromkeys(row[0] for row in _rows(path) if row[0]))
    if not names:
        raise InputError(f"{path} lists no names. Put one on each line.")
    return names


def read_label(path: Path, column: str) -> pd.Series:
    """One column, as text, of a table with a row per sample. Missing labels are left out."""
    header, *rows = _rows(path) or [[]]
    if rows and all(len(row) == len(header) + 1 for row in rows):
        header = ["", *header]  # as R's write.table leaves it
    if column not in header[1:]:
        nearest = difflib.get_close_matches(column, header[1:], 3, 0)
        raise InputError(f"{path} has no column {column!r}. The nearest are {examples(nearest)}.")
    for row in rows:
        if any(row[len(header) :]):
            raise InputError(f"In {path}, the row of {row[0]!r} has more cells than the header.")
    place = header.index(column, 1)
    cells = [row[place] if place < len(row) else "" for row in rows]
    labels = pd.Series(cells, [row[0] for row in rows], name=column)
    require_unique(labels.index, "sample", str(path))
    return labels[~labels.isin(MISSING)]


def _rows(path: Path) -> list[list[str]]:
    with open_text(path) as text:
        lines = [line for line in text if line.strip()]
        rows = csv.reader(lines, delimiter=delimiter_of(lines[0] if lines else ""))
        cleaned = ([clean_name(cell) for cell in row] for row in rows)
        return [row for row in cleaned if any(row)]
