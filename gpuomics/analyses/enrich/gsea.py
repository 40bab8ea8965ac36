"""Preranked GSEA by gseapy, as a job for the engine. An item is a fixed tile of sets."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.analyses.enrich.overrepresentation import Sets, places_of_sets
from gpuomics.backend import Backend
from gpuomics.stats.fdr import benjamini_hochberg
from gpuomics.tables.names import name_keys

SMALLEST_P = 1e-50
_CELLS_PER_TILE = 2 * 10**6  # gseapy keeps a Python float per set and gene
_CURVE_POINTS = 500
_FIELDS = ("es", "nes", "pval")
_QUIET = threading.Lock()
_quiet_callers: list[int] = []


class _Settings(NamedTuple):
    tile: int
    n_permutations: int
    seed: int


def preranked_gsea(
    scores: pd.Series,
    sets: Sets,
    n_permutations: int = 1000,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """GSEA of genes ranked by falling score, with gseapy's multilevel p-values.

    Tied genes are put in a seeded random order. Each set needs some, but not all, of the genes.

    Returns:
        A row per set; and the running sums, a column per set, at evenly spaced ranks.
    """
    ties = name_keys(scores.index, random_state, "gsea ties")
    ranked = scores.iloc[np.lexsort((ties, -scores.to_numpy(float)))]
    members = places_of_sets(sets, ranked.index)
    names = sorted(members, key=lambda name: (len(members[name]), name))
    ranks = np.unique(np.linspace(1, len(ranked), _CURVE_POINTS).round().astype(int))
    shared = {"scores": ranked.to_numpy(float), "ranks": ranks}
    shared["members"] = np.concatenate([members[name] for name in names])
    shared["starts"] = np.cumsum([0, *(len(members[name]) for name in names)])
    tile = min(len(names), max(1, _CELLS_PER_TILE // len(ranked)))
    job = engine.Job(
        name="tiles of gene sets",
        count=-(-len(names) // tile),
        shared=shared,
        prepare=engine.as_given,
        inputs=lambda start, stop: {"first": np.arange(start, stop) * tile},
        compute=_test_tiles,
        options=_Settings(tile, n_permutations, random_state),
        prepared_bytes=0,
        working_bytes=64 * tile * len(ranked),
        result_bytes=8 * tile * (len(ranks) + len(_FIELDS) + 1),
    )
    found = {key: rows[: len(names)] for key, rows in engine.run(job, "numpy", n_jobs).items()}
    table = pd.DataFrame(found["scores"], pd.Index(names, name="set"), ["es", "nes", "p"])
    table.insert(0, "size", np.diff(shared["starts"]))
    table["q"], genes = benjamini_hochberg(table["p"].to_numpy()), ranked.index.to_numpy(object)
    table["leading_edge"] = [
        ";".join(genes[members[name][:: -1 if score < 0 else 1][:count]])
        for name, score, count in zip(names, table["es"], found["leading"], strict=True)
    ]
    return table.sort_values(["p", "set"]), pd.DataFrame(found["curves"].T, ranks, names)


def _test_tiles(
    backend: Backend, shared: engine.Arrays, inputs: engine.Arrays, settings: _Settings
) -> engine.Arrays:
    import gseapy

    rows, starts = len(inputs["first"]) * settings.tile, shared["starts"]
    scores, leading = np.full((rows, len(_FIELDS)), np.nan), np.zeros(rows, np.int64)
    curves, places = np.zeros((rows, len(shared["ranks"]))), (shared["ranks"] - 1).tolist()
    # Plain aliases, since gseapy changes the case of names and joins them with semicolons.
    aliases = np.array([f"G{number}" for number in range(len(shared["scores"]))], object)
    for number, first in enumerate(inputs["first"].tolist()):
        sets = {
            f"S{at - first:07d}": sorted(aliases[shared["members"][starts[at] : starts[at + 1]]])
            for at in range(first, min(first + settings.tile, len(starts) - 1))
        }
        with _without_log_warnings():
            found = gseapy.prerank(
                pd.Series(shared["scores"], pd.Index(aliases, object)),
                sets,
                min_size=1,
                max_size=len(aliases),
                permutation_num=settings.n_permutations,
                ascending=None,
                method="multilevel",
                eps=SMALLEST_P,
                seed=int(name_keys([first], settings.seed, "gsea")[0] >> np.uint64(33)),
                threads=1,
                no_plot=True,
            ).results
        for row, key in enumerate(sets, number * settings.tile):
            one = found[key]
            scores[row], leading[row] = [one[f] for f in _FIELDS], one["lead_genes"].count("G")
            curves[row] = [one["RES"][place] for place in places]
    return {"scores": scores, "leading": leading, "curves": curves}


@contextmanager
def _without_log_warnings() -> Iterator[None]:
    """gseapy warns that ties are in an arbitrary order, which here they are not.

    The setting is the whole process's, so the last thread to leave restores what the first found.
    """
    with _QUIET:
        _quiet_callers.append(logging.root.manager.disable)
        logging.disable(max(_quiet_callers[0], logging.WARNING))
    try:
        yield
    finally:
        with _QUIET:
            logging.disable(_quiet_callers.pop())
