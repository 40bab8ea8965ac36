"""Gene sets, networks, and tables of identifiers."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.annotations.lists import Rename, rows_of
from gpuomics.io.sources import InMemory, Source
from gpuomics.io.text.cells import clean_name, is_numeral
from gpuomics.io.text.headings import heading_key
from gpuomics.io.text.numbers import with_points
from gpuomics.io.text.sheet import is_comment
from gpuomics.io.text.table import open_text, read_table

_SET_WORDS = ("complex", "set", "term", "pathway")
_SET_HEADING = re.compile(f"(gene|go|kegg|reactome)?({'|'.join(_SET_WORDS)})(e?s|id|name)?")
_HEADINGS = (
    *("gene", "protein", "node", "source", "target", "from", "symbol", "uniprot", "name"),
    *("interactor", "bait", "prey", "member", "subunit", *_SET_WORDS),
)


def is_gmt(path: Source) -> bool:
    """By its name. A mapping from sets to their members is Python's equivalent."""
    if isinstance(path, InMemory):
        return isinstance(path.value, Mapping)
    return ".gmt" in (suffix.lower() for suffix in path.suffixes[-2:])


def read_gene_sets(path: Source, rename: Rename = list) -> dict[str, list[str]]:
    """Each set's members, without repeats, from GMT or from a table of set and member.

    Sets of one name in a GMT file stay apart, and the later ones are numbered.
    """
    sets: dict[str, list[str]] = {}
    if isinstance(path, InMemory) and is_gmt(path):
        sets = {str(name): list(map(str, members)) for name, members in path.value.items()}
    elif isinstance(path, Path) and is_gmt(path):
        with open_text(path) as text:
            rows = [list(map(clean_name, line.split("\t"))) for line in text if line.strip()]
        for number, (name, *cells) in enumerate(rows, 1):
            if any(cells[1:]):
                sets[f"{name} ({number})" if name in sets else name] = list(filter(None, cells[1:]))
    else:
        header, rows = _pairs(path, "a set and a member")
        turned = list(map(_heads_sets, header[:2])) == [False, True]
        for row in rows:
            sets.setdefault(row[turned], []).append(row[not turned])
    if not sets:
        raise InputError(
            f"{path} holds no gene sets. A line of GMT has a name, a description and the members, "
            "separated by tabs."
        )
    names = _renamed([member for members in sets.values() for member in members], rename)
    return {name: list(dict.fromkeys(map(names.__getitem__, sets[name]))) for name in sets}


def read_edges(path: Source, rename: Rename = list) -> pd.DataFrame:
    """Columns `a`, `b` and, if the file has numbers under such a heading or last, `weight`."""
    header, rows = _pairs(path, "two proteins, and optionally a weight")
    if not rows:
        raise InputError(f"{path} holds no edges. Put two proteins on each line.")
    table = pd.DataFrame(rows, dtype=str).fillna("")
    filled = [place for place, cells in table.items() if (cells != "").any()]
    headed = [
        place
        for place, heading in enumerate(header[: table.shape[1]])
        if _heads_weights(heading) and any(map(is_numeral, table[place]))
    ]
    weighed = (headed or filled)[-1] if len(filled) > 2 else None
    ends = [table[place].tolist() for place in filled if place != weighed][:2]
    names = _renamed(ends[0] + ends[1], rename)
    edges = pd.DataFrame({"a": map(names.get, ends[0]), "b": map(names.get, ends[1])})
    if weighed is not None:
        pointed = with_points(table[weighed])
        weights = pd.Series(map(_number, (table[weighed] if pointed is None else pointed).tolist()))
        if headed or weights.notna().any():
            valid = weights.between(0, math.inf, "left")
            if not valid.all():
                row = valid.idxmin()
                raise InputError(
                    f"In {path}, the edge from {ends[0][row]!r} to {ends[1][row]!r} ends in "
                    f"{table.at[row, weighed]!r}. If any edge has a weight, all need one: at "
                    "least 0, and without thousands separators."
                )
            edges["weight"] = weights
    return edges


def _pairs(path: Source, what: str) -> tuple[list[str], list[list[str]]]:
    """The header, which is optional, and the rows, which start with two names."""
    rows = [row for row in rows_of(path) if not is_comment(row.cells)]
    if len(rows) > 1 and not any(rows[0].cells[1:]) and _is_header(rows[1].cells):
        del rows[0]  # a title
    for line, cells in rows:
        if len(cells) < 2 or not all(cells[:2]):
            raise InputError(f"Line {line} of {path} has {cells[:3]}. Each line needs {what}.")
    table = [row.cells for row in rows]
    if isinstance(path, InMemory):
        return list(read_table(path).columns), table
    return (table[0], table[1:]) if table and _is_header(table[0]) else ([], table)


def _heads_sets(cell: str) -> bool:
    return _SET_HEADING.fullmatch(heading_key(cell)) is not None


def _heads_weights(cell: str) -> bool:
    return cell.lower().endswith(("weight", "score", "confidence"))


def _is_header(cells: list[str]) -> bool:
    """Headings are made of ordinary words, which hardly any identifier starts with."""
    numbered = any(cell[-2:].isdigit() for cell in cells[:2])  # as in GENE017
    named = all(cell.lower().startswith(_HEADINGS) or cell.lower() == "to" for cell in cells[:2])
    weighed = len(cells) > 2 and any(map(_heads_weights, cells))
    bare = all(cell.lower() in _HEADINGS or _heads_sets(cell) for cell in cells[:2])
    return weighed or bare or (named and not numbered and not all(map(str.isupper, cells[:2])))


def _renamed(names: list[str], rename: Rename) -> dict[str, str]:
    distinct = list(dict.fromkeys(names))
    return dict(zip(distinct, rename(distinct), strict=True))


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
