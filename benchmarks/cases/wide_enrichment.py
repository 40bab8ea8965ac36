"""Gene sets and motifs on untuned inputs. A model is one set or motif."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.harness import Case, Peer, Timing, best_of
from gpuomics.analyses.enrich.gsea import preranked_gsea
from gpuomics.analyses.enrich.motifs import best_scores
from gpuomics.analyses.enrich.overrepresentation import over_representation

SIZES = {"small": (307, 23), "odd sizes": (4001, 151), "many genes": (20_011, 53)}
"""Genes and sets."""
PEER_MOTIFS = 3


class Study(NamedTuple):
    scores: pd.Series  # falling
    sets: dict[str, list[str]]


def study(genes: int, sets: int) -> Study:
    """Every tenth set favours the top."""
    rng, names = np.random.default_rng(7), np.array([f"G{number}" for number in range(genes)])
    sizes = np.geomspace(5, min(500, genes // 4), sets).astype(int)
    members = {
        f"S{at:05d}": rng.choice(names[: genes if at % 10 else genes // 2], size, False).tolist()
        for at, size in enumerate(sizes)
    }
    return Study(pd.Series(-np.sort(rng.normal(size=genes)), names), members)


def top_tenth(data: Study) -> list[str]:
    return list(data.scores.index[: len(data.scores) // 10])


def our_lists(data: Study) -> Timing:
    lists, genes = {"top": top_tenth(data)}, list(data.scores.index)
    seconds, found = best_of(3, lambda: over_representation(lists, genes, data.sets)["top"])
    return Timing(seconds / len(data.sets), found["p"])


def gseapy_lists(data: Study) -> Timing:
    import gseapy

    top, genes = top_tenth(data), list(data.scores.index)
    seconds, found = best_of(3, lambda: gseapy.enrich(top, data.sets, background=genes).results)
    return Timing(seconds / len(data.sets), found.set_index("Term")["P-value"])


def our_ranking(data: Study) -> Timing:
    seconds, (found, _) = best_of(2, lambda: preranked_gsea(*data, n_jobs=1))
    return Timing(seconds / len(data.sets), found["es"])


def gseapy_ranking(data: Study) -> Timing:
    import gseapy

    options = {"min_size": 1, "method": "multilevel", "threads": 1, "no_plot": True}
    seconds, found = best_of(2, lambda: gseapy.prerank(*data, **options).res2d)
    return Timing(seconds / len(data.sets), found.set_index("Term")["ES"].astype(float))


def same_values(ours: Any, theirs: Any) -> tuple[bool, str]:
    """Of those that the peer gives."""
    own = ours[theirs.index] if isinstance(theirs, pd.Series) else ours[: len(theirs)]
    apart = float(np.max(abs(own / theirs - 1)))
    return apart < 1e-6, f"within a relative {apart:.0e}"


def utrs(count: int, motifs: int) -> tuple[list[np.ndarray], list[str]]:
    rng = np.random.default_rng(7)
    lengths = 20 + rng.exponential(1000, count).astype(int)
    weights = [rng.normal(size=(rng.integers(5, 13), 4)) for _ in range(motifs)]
    return weights, ["".join(rng.choice(list("ACGT"), length)) for length in lengths]


def our_motifs(data: tuple[list[np.ndarray], list[str]]) -> Timing:
    seconds, found = best_of(3, lambda: best_scores(*data, n_jobs=1))
    return Timing(seconds / len(found), found)


def numpy_motifs(data: tuple[list[np.ndarray], list[str]]) -> Timing:
    codes = [np.searchsorted(list("ACGT"), list(sequence)) for sequence in data[1]]

    def best(motif: np.ndarray) -> list[float]:
        windows = (sliding_window_view(bases, len(motif)) for bases in codes)
        return [motif[np.arange(len(motif)), own].sum(axis=1).max() for own in windows]

    seconds, found = best_of(1, lambda: np.array(list(map(best, data[0][:PEER_MOTIFS]))))
    return Timing(seconds / len(found), found)


CASES = [
    *(
        Case(
            f"wide, enrichment, {test}, {name}",
            partial(study, *sizes),
            ours,
            (Peer("gseapy", peer, must),),
            same_values,
        )
        for test, ours, peer, must in [
            ("lists", our_lists, gseapy_lists, 1),
            ("GSEA", our_ranking, gseapy_ranking, None),  # ours calls gseapy
        ]
        for name, sizes in SIZES.items()
    ),
    *(
        Case(
            f"wide, enrichment, motifs, {name}",
            partial(utrs, *sizes),
            our_motifs,
            (Peer("NumPy", numpy_motifs, 1),),
            same_values,
        )
        for name, sizes in {"one motif": (1201, 1), "odd sizes": (1201, 151)}.items()
    ),
]
