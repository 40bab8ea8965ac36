"""The one rule for a table of no known layout: a column of names, and then samples.

Columns of text, and those under the usual headings of annotation, may lie before and after the
samples. The checks here say why a table does not follow the rule.
"""

import re
from collections import Counter

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.matrix.identifiers import SUMMARY
from gpuomics.io.matrix.layouts import ANNOTATION, MEASURE, RUN_HEADINGS
from gpuomics.io.text.cells import is_numeral, is_word
from gpuomics.io.text.columns import Columns
from gpuomics.io.text.headings import (
    heading_key,
    heads_features,
    heads_names,
    heads_samples,
    places_of,
)
from gpuomics.tables.align import run_name
from gpuomics.tables.arrays import to_host
from gpuomics.tables.names import examples
from gpuomics.tables.own_names import KNOWN_GENE

_JUDGED_ROWS, _ENOUGH_VALUES, _FEW_COLUMNS = 500, 10, 20
_COMPARED_COLUMNS, _ENOUGH_RANKS = 40, 30
_AGREEING, _UNRELATED = 0.6, 0.4  # rank correlations
_SYMBOL = re.compile(r"(?!LOG)[A-Z][A-Z\d]*")
_UNNUMBERED = re.compile(r"(?![A-Z]$)\D+")
_NAME_OF_A_ROW = re.compile(rf"{KNOWN_GENE}|{SUMMARY}|(?!(V|X|Var|Column|\.+)1$|log)\S*\d\S*")
_SECOND_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")


def is_annotation(heading: str) -> bool:
    """Whether a column describes features, even if it does so in numbers."""
    return ANNOTATION.fullmatch(heading_key(heading)) is not None or heads_names(heading)


def require_header(path: object, header: list[str]) -> None:
    """Refuse a first line of values. Samples may be numbered, though."""
    numerals = [cell for cell in header[1:] if is_numeral(cell)]
    only_numbers = header[0] and numerals and not any(map(is_word, header[1:]))
    fractions = not all(map(str.isdigit, numerals))
    if (
        only_numbers
        and not heads_names(header[0])
        and (fractions or _NAME_OF_A_ROW.fullmatch(header[0]))
    ):
        raise InputError(
            f"{path} starts with values, not with a header: {examples(header)}. Add a line of "
            "sample names, with 'gene' above the names of the features."
        )


def require_row_per_name(path: object, header: list[str], columns: Columns, place: int) -> None:
    """Refuse a long table, and one whose column at `place` does not name its rows."""
    texts, names = dict(columns.texts), columns.texts[place]
    distinct = len(set(names) - {""})
    both = [next((h for h in header if test(h)), "") for test in (heads_samples, heads_features)]
    repeats = len(names) >= 2 * distinct and len(names) > 3
    if repeats and (runs := places_of(RUN_HEADINGS, header)):
        both = [header[runs[0]], header[place]]
    if repeats and 1 < len(columns.numbers) < _FEW_COLUMNS:  # samples may be days or doses
        texts |= zip(columns.numbers, to_host(columns.values).astype(str).tolist(), strict=True)
    for other, cells in texts.items() if repeats and not all(both) else ():
        # In a long table, the pairs of a name and a sample fill much of a grid, once each.
        kinds, pairs = len(set(cells)), len(set(zip(names, cells, strict=True)))
        if pairs == len(names) and 2 * kinds <= pairs >= distinct * kinds / 3:
            both = [header[other], header[place]]
    if all(both):
        raise InputError(
            f"{path} seems to be a long table, with a row for each {both[0]!r} and {both[1]!r}. "
            "Name its three columns with --per-file FILE sample-column=COLUMN, and likewise "
            "id-column=COLUMN and quantity=COLUMN."
        )
    counts = not any(map(is_word, names)) and distinct < len(names)
    if (repeats or counts) and not heads_features(header[place]) and header[place]:
        raise InputError(
            f"The column {header[place]!r} of {path} does not seem to name its rows: it has "
            f"{distinct:,} different cell(s) in {len(names):,} rows, such as {examples(names)}. "
            "Choose the column of names with --id-column."
        )


def doubt_about(path: object, header: list[str], columns: Columns) -> str:
    """The refusal for a table whose columns of numbers are not plainly all samples, or nothing."""
    top = to_host(columns.values[:, :_JUDGED_ROWS])
    filled = (~np.isnan(top) & (top != 0)).sum(axis=1)
    fractions = (np.floor(top) < top).sum(axis=1)
    places = [k for k, count in zip(columns.numbers, filled, strict=True) if count]
    by_measure = {_measure(header[place], len(places)): header[place] for place in reversed(places)}
    between = (k for k in columns.texts if places and places[0] < k < places[-1])
    whole = np.flatnonzero((fractions == 0) & (filled >= _ENOUGH_VALUES))
    if len(by_measure) > 1:
        cause = f"{examples(reversed(by_measure.values()), 4)} seem to measure different things"
    elif mixed := [header[k] for k in between if any(columns.texts[k])]:
        cause = f"annotation, such as {examples(mixed)}, lies among its columns of numbers"
    elif len(whole) and ((2 * fractions > filled) & (filled >= _ENOUGH_VALUES)).any():
        cause = f"only {examples(header[columns.numbers[k]] for k in whole)} hold(s) whole numbers"
    elif unlike := _unlike_samples([header[k] for k in columns.numbers], top, whole):
        cause = f"the numbers under {examples(unlike)} do not rise and fall with the others"
    else:
        return ""
    return (
        f"{path} is in no known layout, and it is unclear which of its columns are samples: "
        f"{cause}. Name them with --per-file FILE 'samples=A,B' (* stands for any text), or give "
        "--labels that name them. A file for each sample must first be merged into one table."
    )


def _unlike_samples(headings: list[str], top: np.ndarray, whole: np.ndarray) -> list[str]:
    """The headings of the columns that seem to be annotation, to judge by their numbers.

    Samples agree on which genes are abundant and which are absent, and annotation does not. An odd
    sample is let through if it is numbered, is named like another, or is as sparse as a blank.
    """
    starts = Counter(heading[:2].lower() for heading in headings)
    apart = (k for k, heading in enumerate(headings) if starts[heading[:2].lower()] == 1)
    suspects = [k for k in apart if _UNNUMBERED.fullmatch(headings[k])][:_COMPARED_COLUMNS]
    if not suspects or len(top) < 3:
        return []
    compared = np.union1d(suspects, np.arange(len(top))[:: len(top) // _COMPARED_COLUMNS + 1])
    table = pd.DataFrame(top[compared].T, columns=compared)
    ranks = table.corr("spearman", min_periods=_ENOUGH_RANKS).fillna(0)
    leader, present = ranks.sum().idxmax(), table > 0
    others = len(compared) - len(suspects)
    majority = max((others if others > 1 else len(compared)) / 2, 2)
    if (ranks[leader] > _AGREEING).sum() < majority:
        return []
    if leader not in whole and table[leader].median() < 2:  # ratios need not agree
        return []
    mostly_absent = (table == 0).mean(axis=1) >= 0.5
    never_absent = present.all() & (mostly_absent.sum() >= _ENOUGH_RANKS)
    unrelated = (ranks[leader] < _UNRELATED) & (present.sum() >= present[leader].sum())
    return [headings[k] for k in suspects if unrelated[k] or never_absent[k]]


def _measure(heading: str, n_columns: int) -> frozenset[str]:
    """The words that say what a column measures. Samples' headings all have the same, or none."""
    # Columns may be genes too, such as STAT1 and CPM.
    gene = _SYMBOL.fullmatch(heading) and (n_columns > _FEW_COLUMNS or not heading.isalpha())
    if gene or run_name(heading) != heading:
        return frozenset()
    return frozenset(word[0] for word in MEASURE.finditer(_SECOND_WORD.sub(" ", heading).lower()))
