"""Lists of names, maps of names, and tables of sample labels."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.cells import (
    MISSING,
    heading_key,
    heads_names,
    heads_samples,
    is_numeral,
    is_row_count,
    is_word,
)
from gpuomics.io.parsing import place_of
from gpuomics.io.settings import Settings
from gpuomics.io.sheet import Lines, is_comment
from gpuomics.io.text import read_table
from gpuomics.tables.names import examples, require_unique

_FOLDED_MISSING = frozenset(map(str.lower, MISSING))
_DASHES = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
# A row name, a space, and more: a row number, or else a quoted name or a number after it.
_R_ROW = re.compile(r'\d+ [^\t]+|\S+ ("[^\t]*|[-+.e\d]+)')


def read_names(path: Path, settings: Settings | None = None) -> list[str]:
    """The first cell of each line, or all cells of a single line, without repeats."""
    settings = settings or Settings()
    lines = Lines(path, settings.sheet, among="\t,;")
    rows = [row for row in lines.rows() if not is_comment(row.cells)]
    if len(rows) > 1 and all(_R_ROW.fullmatch("\t".join(row.cells)) for row in rows[1:]):
        rows = [row for row in Lines(path, settings.sheet, " ").rows() if not is_comment(row.cells)]
    # A title is set apart by an empty line; a heading says what follows.
    if len(rows) > 1 and " " in rows[0].cells[0] and rows[1].line > rows[0].line + 1:
        rows = rows[1:]
    cells = [row.cells for row in rows]
    if len(cells) > 1 and lines.delimiter != ";" and _lacks_corner(cells):
        cells[0] = ["", *cells[0]]
    place = place_of(settings.id_column, cells[0], path) if settings.id_column and cells else 0
    headed = bool(cells) and (settings.id_column is not None or heads_names(cells[0][0]))
    if not headed and len(cells) > 1 and cells[0][1:]:
        headed = not cells[0][0]
        place = int(_are_row_numbers(cells[headed:], headed))
    if len(cells) == 1 and not headed:
        names = cells[0]
    elif lines.delimiter == ";" and not headed:  # protein groups
        names = [";".join(filter(None, row)) for row in cells]
    else:
        names = [row[place] for row in cells[headed:] if place < len(row)]
    if not any(names):
        raise InputError(f"{path} lists no names. Put one on each line.")
    return list(dict.fromkeys(filter(None, names)))


def _lacks_corner(rows: list[list[str]]) -> bool:
    """R's write.table leaves out the cell above the row names."""
    header, *body = rows
    is_r = header == ["x"] or all(row[0].isdigit() for row in body)
    return is_r and all(len(row) == len(header) + 1 and row[-1] for row in body)


def _are_row_numbers(rows: list[list[str]], headed: bool) -> bool:
    """A subset's have gaps, and then only the names beside them tell them from Entrez IDs."""
    first, second = [row[0] for row in rows], ["".join(row[1:2]) for row in rows]
    subset = headed and all(map(str.isdigit, first)) and all(map(is_word, second))
    return all(second) and (is_row_count(first) or subset)


def read_name_map(path: Path, sheet: str | None = None) -> dict[str, list[str]]:
    """For each name in the first column, the names beside it in the second."""
    pairs: dict[str, dict[str, None]] = {}
    for _, (old, *rest) in Lines(path, sheet).rows():
        if old and rest and rest[0].lower() not in _FOLDED_MISSING and not is_comment([old]):
            pairs.setdefault(old, {})[rest[0]] = None
    if not pairs:
        raise InputError(f"{path} needs two columns: the names in your files, and their new names.")
    return {old: list(new) for old, new in pairs.items()}


def read_label(
    path: Path,
    column: str,
    settings: Settings | None = None,
    count_known: Callable[[pd.Index], int] | None = None,
    kind: str = "sample",
) -> pd.Series:
    """One column, as text, of a table with a row per sample. Missing labels are left out.

    If the usual column names no sample that `count_known` knows, the one that names most serves.
    """
    settings = settings or Settings()
    table = by_sample(read_table(path, settings.sheet), column)
    header = list(table.columns)
    place = place_of(column, header, path)
    if settings.id_column:
        names = place_of(settings.id_column, header, path)
    else:
        names = sample_column(table, count_known, but=place)
    if table.empty or names == place:
        raise InputError(f"{path} needs a header, and a row per {kind} with its name and label.")
    labels = pd.Series(
        table.iloc[:, place].array, pd.Index(list(table.iloc[:, names])), name=column
    )
    absent = labels.str.lower().isin(_FOLDED_MISSING - {"none"})  # a treatment may be none
    if not (labels == "+").any():
        absent |= labels.isin(_DASHES)
    unnamed = labels[(labels.index == "") & ~absent]
    if len(unnamed):
        raise InputError(
            f"{path} has the {column!r} {examples(unnamed)} on a row without a {kind}'s name. "
            f"Name the {kind}, or remove the row."
        )
    require_unique(labels.index[labels.index != ""], kind, str(path))
    return _with_decimal_points(labels[~absent], path, settings)


def by_sample(table: pd.DataFrame, column: str | None = None) -> pd.DataFrame:
    """With a row per sample. LinkedOmics and GCT 1.3 give each sample a column."""
    if table.shape[1] < 2 or column in table.columns:
        return table
    attributes = table.iloc[:, 0]
    if column in attributes.array or heading_key(table.columns[0]) == "attribname":
        turned = table.iloc[:, 1:].T.set_axis(list(attributes), axis=1)
        return turned.rename_axis("sample").reset_index(allow_duplicates=True)
    return table


def sample_column(
    table: pd.DataFrame, count_known: Callable[[pd.Index], int] | None, but: int = -1
) -> int:
    """cBioPortal names the patient first, and the sample second."""
    places = [place for place in range(table.shape[1]) if place != but] or [but]
    keys = [heading_key(heading) for heading in table.columns]
    named = [k for k in places if heads_samples(keys[k]) and keys[k].startswith("sample")]
    if not keys[0] and is_row_count(list(table.iloc[:, 0])):  # which numbered samples would meet
        named += [k for k in places if heads_names(keys[k]) and table.iloc[:, k].is_unique]
    usual = [*named, *places][0]
    if count_known is None or count_known(pd.Index(table.iloc[:, usual])):
        return usual
    # Numbered samples would meet any column of small numbers.
    others = [k for k in places if heads_names(keys[k]) or k == 0 or _holds_names(table.iloc[:, k])]
    return max([usual, *others], key=lambda k: count_known(pd.Index(table.iloc[:, k])))


def _holds_names(cells: pd.Series) -> bool:
    return bool(cells.is_unique) and not any(map(is_numeral, cells))


def _with_decimal_points(labels: pd.Series, path: Path, settings: Settings) -> pd.Series:
    """Ages and purities with decimal commas become numbers as any other table has them."""
    commas = [label for label in labels if "," in label]
    if not commas or not labels.str.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?").all():
        return labels
    if settings.decimal is None and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", c) for c in commas):
        raise InputError(
            f"{path} has {commas[0]!r} under {labels.name!r}, and the comma could mark decimals or "
            "thousands. Say which with --per-file FILE decimal=comma or decimal=point."
        )
    return labels.str.replace(",", "" if settings.decimal == "point" else ".")
