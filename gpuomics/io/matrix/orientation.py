"""Whether a table's samples are its columns, as is the habit, or its rows."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.settings import Loaded
from gpuomics.io.text.headings import heads_features, heads_samples
from gpuomics.tables.align import match_samples
from gpuomics.tables.names import as_text, examples, positions

# Symbols that nearly every table has, and Ensembl's identifiers.
_KNOWN_GENE = re.compile(
    r"A1BG|A2M|AAAS|AACS|AAK1|ACTB|AKT1|ALDOA|B2M|CDK1|CTNNB1|EEF2|EGFR|ENO1|GAPDH|HPRT1|HSPA8|LDHA"
    r"|MAPK1|MTOR|NPM1|PCNA|PGK1|PKM|PTEN|RPL13A|RPS6|STAT3|TP53|TUBB|VIM|YWHAZ|ENS[A-Z]*\d{11}.*",
    re.IGNORECASE,
)


class Verdict(NamedTuple):
    """Where the samples are, and how that is known."""

    in_rows: bool
    reason: str


def is_known_gene(name: str) -> bool:
    """Whether `name` is beyond doubt a gene's."""
    return _KNOWN_GENE.fullmatch(name) is not None


def by_samples(loaded: Loaded, names: pd.Index, whose: str) -> Verdict | None:
    """From where another table's samples are found."""
    rows, columns = loaded.matrix.features, loaded.matrix.samples
    if (_places(columns, names) >= 0).any():
        return Verdict(False, "")
    found = _meets(rows, names, _places)
    return Verdict(True, f"its rows are named as the samples of {whose}") if found else None


def by_features(loaded: Loaded, names: pd.Index, whose: str) -> Verdict | None:
    """From where a model's features are found."""
    rows, columns = loaded.matrix.features, loaded.matrix.samples
    if _meets(rows, names, positions):
        return Verdict(False, "")
    found = _meets(columns, names, positions)
    return Verdict(True, f"its columns are named as the features of {whose}") if found else None


def by_own_names(loaded: Loaded) -> Verdict | None:
    """From well-known genes on one side alone."""
    in_columns = sum(map(is_known_gene, loaded.matrix.samples))
    if any(map(_KNOWN_GENE.fullmatch, as_text(loaded.matrix.features).tolist())):
        return None if in_columns else Verdict(False, "")
    return Verdict(True, "its columns are named like genes") if in_columns >= 3 else None


def by_partner(loaded: Loaded, partner: Loaded, partners: Verdict | None) -> Verdict | None:
    """From a matrix of the same samples. If the two lie crosswise, one of them is transposed."""
    ours, theirs = loaded.matrix, partner.matrix
    if partners:
        names = theirs.features if partners.in_rows else theirs.samples
        return by_samples(loaded, names, theirs.source)
    if _meets(ours.samples, theirs.samples, _places):
        return None
    our_rows = _meets(ours.features, theirs.samples, _places)
    their_rows = _meets(theirs.features, ours.samples, _places)
    if not (our_rows or their_rows):
        return None
    lead = _says_samples(loaded.corner) - _says_samples(partner.corner)
    if lead:
        return Verdict(lead > 0, f"its rows are named as the columns of {theirs.source}")
    rows, columns = (ours, theirs) if our_rows else (theirs, ours)
    raise InputError(
        f"One of {ours.source} and {theirs.source} is transposed: the rows of {rows.source} "
        f"({examples(rows.features)}) are named as the columns of the other "
        f"({examples(columns.samples)}). Name the one with samples in rows: --per-file FILE "
        "samples-in-rows=yes."
    )


def _says_samples(corner: str) -> int:
    """Weak evidence: UCSC Xena, for one, writes "sample" above the genes."""
    return heads_samples(corner) - heads_features(corner)


def _places(wanted: pd.Index, names: pd.Index) -> np.ndarray:
    return match_samples(wanted, names).places


def _meets(
    side: pd.Index, names: pd.Index, match: Callable[[pd.Index, pd.Index], np.ndarray]
) -> bool:
    """Numbered samples meet a few Entrez IDs by chance, so numbers must fill half a side."""
    side = side.unique().drop("", errors="ignore")
    found = side[match(side, names.unique()) >= 0]
    return 2 * len(found) > len(side) or not all(name.isdigit() for name in found)
