"""Gene sets, networks, and tables of identifiers."""

import math
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.cells import clean_name, is_missing
from gpuomics.io.sheet import Lines, is_comment
from gpuomics.io.text import open_text

Rename = Callable[[list[str]], list[str]]
_HEADINGS = (
    *("gene", "protein", "node", "source", "target", "from", "symbol", "uniprot", "name"),
    *("interactor", "bait", "prey", "member", "subunit", "complex", "set", "term"),
)


def is_gmt(path: Path) -> bool:
    """By its name."""
    return ".gmt" in (suffix.lower() for suffix in path.suffixes[-2:])


def read_gene_sets(path: Path, rename: Rename = list) -> dict[str, list[str]]:
    """Each set's members, without repeats, from GMT or from a table of set and member.

    Sets of one name in a GMT file stay apart, and the later ones are numbered.
    """
    sets: dict[str, list[str]] = {}
    if is_gmt(path):
        with open_text(path) as text:
            rows = [list(map(clean_name, line.split("\t"))) for line in text if line.strip()]
        for number, (name, *cells) in enumerate(rows, 1):
            if any(cells[1:]):
                sets[f"{name} ({number})" if name in sets else name] = list(filter(None, cells[1:]))
    else:
        for name, member, *_ in _pairs(path, "a set and a member"):
            sets.setdefault(name, []).append(member)
    if not sets:
        raise InputError(
            f"{path} holds no gene sets. A line of GMT has a name, a description and the members, "
            "separated by tabs."
        )
    names = _renamed([member for members in sets.values() for member in members], rename)
    return {name: list(dict.fromkeys(map(names.__getitem__, sets[name]))) for name in sets}


def read_edges(path: Path, rename: Rename = list) -> pd.DataFrame:
    """Columns `a`, `b` and, if the file's last column holds numbers, `weight`."""
    rows = _pairs(path, "two proteins, and optionally a weight")
    if not rows:
        raise InputError(f"{path} holds no edges. Put two proteins on each line.")
    names = _renamed([name for row in rows for name in row[:2]], rename)
    edges = pd.DataFrame([(names[row[0]], names[row[1]]) for row in rows], columns=["a", "b"])
    weights = [_number(row[-1]) if len(row) > 2 else math.nan for row in rows]
    if not all(map(math.isnan, weights)):
        for row, weight in zip(rows, weights, strict=True):
            if not 0 <= weight < math.inf:
                raise InputError(
                    f"In {path}, the edge from {row[0]!r} to {row[1]!r} ends in {row[-1]!r}. If "
                    "any edge has a weight, all need one, of at least 0."
                )
        edges["weight"] = weights
    return edges


def read_identifiers(path: Path, rename: Rename = list) -> list[str]:
    """Every cell of a list or table, which may name each protein in several ways."""
    cells = (cell for row in Lines(path).rows() if not is_comment(row.cells) for cell in row.cells)
    names = rename(list(dict.fromkeys(cell for cell in cells if cell and not is_missing(cell))))
    if not names:
        raise InputError(f"{path} lists no names. Put one on each line.")
    return list(dict.fromkeys(names))


def _pairs(path: Path, what: str) -> list[list[str]]:
    """Rows that start with two names. A header is optional."""
    rows = [row for row in Lines(path).rows() if not is_comment(row.cells)]
    for line, cells in rows:
        if len(cells) < 2 or not all(cells[:2]):
            raise InputError(f"Line {line} of {path} has {cells[:3]}. Each line needs {what}.")
    return [row.cells for row in rows[bool(rows) and _is_header(rows[0].cells) :]]


def _is_header(cells: list[str]) -> bool:
    """Headings are made of ordinary words, which hardly any identifier starts with."""
    numbered = any(cell[-2:].isdigit() for cell in cells[:2])  # as in GENE017
    named = all(cell.lower().startswith(_HEADINGS) or cell.lower() == "to" for cell in cells[:2])
    weighed = len(cells) > 2 and cells[-1].lower().endswith(("weight", "score", "confidence"))
    return weighed or (named and not numbered and not all(map(str.isupper, cells[:2])))


def _renamed(names: list[str], rename: Rename) -> dict[str, str]:
    distinct = list(dict.fromkeys(names))
    return dict(zip(distinct, rename(distinct), strict=True))


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
