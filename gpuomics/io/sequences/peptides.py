"""Tables of novel peptides: a row each, with a ratio per sample and the search's verdicts."""

import re
from typing import NamedTuple

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.annotations.named_rows import read_named_rows
from gpuomics.io.sources import Source
from gpuomics.io.text.cells import MISSING
from gpuomics.io.text.numbers import numbers_in
from gpuomics.tables.names import examples, require_unique

_CHANNEL = re.compile(r"(.+?)_(?:(?:tmt|itraq)\w*?_)?1[1-3]\d[NC]?", re.IGNORECASE)


class Peptides(NamedTuple):
    """Peptides x columns."""

    ratios: pd.DataFrame
    sets: pd.Series  # each sample's TMT set
    details: pd.DataFrame  # the other columns, as text; empty where missing
    source: str


def read_peptides(path: Source, sets: pd.Series | None = None) -> Peptides:
    """The samples are those of `sets` or else the columns named like "set01_127N"."""
    table = read_named_rows(path, "peptide")
    require_unique(table.index, "peptide", str(path))
    if sets is None:
        matches = filter(None, map(_CHANNEL.fullmatch, table.columns))
        sets = pd.Series({found[0]: found[1] for found in matches}, dtype=str)
    samples = table.columns[table.columns.isin(sets.index)]
    if samples.empty or table.empty:
        raise InputError(
            f"{path} has no ratios of known samples. Its columns are {examples(table.columns, 6)}. "
            "Name them like set01_127N, or give each sample's set with --labels and --set."
        )
    details = table.drop(columns=samples)
    details = details.mask(details.isin(MISSING), "")
    return Peptides(numbers_in(table[samples], path), sets, details, str(path))


def read_annotations(path: Source) -> pd.DataFrame:
    """Columns of labels by peptide, which may have several rows."""
    labels = read_named_rows(path, "peptide")
    if labels.empty:
        raise InputError(f"{path} needs a header, and rows of a peptide and its label.")
    return labels.mask(labels.isin(MISSING), "")
