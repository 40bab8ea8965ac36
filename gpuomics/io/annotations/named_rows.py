"""Tables with a row per protein or peptide: counts, ratios and annotations."""

import re
from fnmatch import filter as matching

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.annotations.lists import Rename
from gpuomics.io.matrix.identifiers import without_total
from gpuomics.io.sources import Source
from gpuomics.io.text.cells import MISSING
from gpuomics.io.text.headings import place_of
from gpuomics.io.text.numbers import numbers_in
from gpuomics.io.text.table import read_table
from gpuomics.tables.names import examples, require_unique


def read_named_rows(path: Source, kind: str) -> pd.DataFrame:
    """A table of text whose first column names its rows. A last row of totals is no row."""
    table = without_total(read_table(path))
    if (names := table.iloc[:, 0]).str.fullmatch(r"-?\d+\.\d+").mean() > 0.5:
        raise InputError(
            f"The first column of {path} holds values such as {examples(names)}. Put the column "
            f"that names each {kind} first."
        )
    table = table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0], name=kind))
    require_unique(table.columns, "column", str(path))
    return table


def read_groups(path: Source, column: str, rename: Rename = list) -> dict[str, list[str]]:
    """For each value of `column`, the genes that have it."""
    table = read_named_rows(path, "gene")
    values = table.iloc[:, place_of(column, list(table.columns), path)]
    values = values[~values.isin(MISSING)]
    return {value: rename(genes.tolist()) for value, genes in values.groupby(values).groups.items()}


def read_counts(path: Source, pattern: str | None = None, rename: Rename = list) -> pd.Series:
    """Each protein's minimum over the columns that match `pattern`, such as one per TMT set.

    By default those are the only column, or else those named for PSMs, or else for counts. Of
    several rows with one name, the best-measured counts.
    """
    table = read_named_rows(path, "protein")
    names = list(table.columns)
    if pattern is not None:
        names = [pattern] if pattern in names else matching(names, pattern)
    elif len(names) != 1:
        named = ([n for n in names if re.search(word, n, re.I)] for word in ("psm", "count"))
        names = next(filter(None, named), [])
    if not names:
        raise InputError(
            f"{path} has no column of counts by that name. Choose from "
            f"{examples(table.columns, 8)} with --count-column; a pattern such as 'set*' takes "
            "the minimum of several."
        )
    counts = numbers_in(table[names], path).min(axis=1)
    return counts.groupby(pd.Index(rename(counts.index.tolist()))).max()
