"""Lists of top-scoring pairs, as a classifier."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.estimators.ktsp.estimator import PAIR_COLUMNS, KTSPClassifier
from gpuomics.io.annotations.lists import Rename
from gpuomics.io.text.headings import respelled
from gpuomics.io.text.table import read_table
from gpuomics.tables.names import examples

SUFFIXES = {".txt", ".tsv", ".csv", ".xlsx"}


def read_pairs(
    path: str | os.PathLike[str], features: Iterable[str] = (), rename: Rename = list
) -> KTSPClassifier:
    """A classifier in which gene1 > gene2 votes for the second class.

    The table has the columns class_a, class_b, gene1 and gene2, and perhaps `selected`; or, as
    Lehtiö et al. (2021) publish theirs, `Pairs` ("MKI67-CRYM") and `pair` ("1-2"). Known
    `features` settle where to split a pair like "HLA-A-CRYM". `rename` gives genes new names.
    """
    table = respelled(read_table(Path(path)), [*PAIR_COLUMNS, "selected", "Pairs", "pair"])
    if "selected" in table:
        table = table[table["selected"].str.lower().isin(["true", "1", "yes"])]
    if {"Pairs", "pair"} <= set(table.columns):
        known = set(features)
        rows = zip(table["pair"], table["Pairs"], strict=True)
        split = [
            [*_halves(sides, set(), path), *_halves(pair, known, path)] for sides, pair in rows
        ]
        table = pd.DataFrame(split, columns=PAIR_COLUMNS)
    if not set(PAIR_COLUMNS) <= set(table.columns):
        raise InputError(
            f"{path} is no list of pairs. It needs the columns {', '.join(PAIR_COLUMNS)}, or "
            f"Pairs and pair, and has {examples(table.columns, 6)}."
        )
    if (table[PAIR_COLUMNS] == "").any(axis=None):
        raise InputError(f"In {path}, a pair lacks a gene or a class. Fill it in, or remove it.")
    renamed = {column: rename(table[column].tolist()) for column in ("gene1", "gene2")}
    try:
        return KTSPClassifier.from_pairs(table[PAIR_COLUMNS].assign(**renamed))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _halves(text: str, known: set[str], path: object) -> tuple[str, str]:
    cuts = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "-"]
    found = [len(known.intersection(cut)) for cut in cuts]
    if not cuts or found.count(max(found)) > 1:
        raise InputError(
            f"In {path}, {text!r} does not split into two names at one hyphen. Use the columns "
            f"{', '.join(PAIR_COLUMNS)} instead."
        )
    return cuts[found.index(max(found))]
