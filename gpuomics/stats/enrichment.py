"""Are a gene set's members commoner in a list, or nearer one end of a ranking, than by chance?"""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, reduce

import numpy as np
import pandas as pd
from scipy.special import gammaln
from scipy.stats import hypergeom

from gpuomics.engine.resources import allowed_cores
from gpuomics.stats.fdr import benjamini_hochberg
from gpuomics.tables.names import name_keys

Sets = Mapping[str, Collection[str]]

SMALLEST_P = 1e-50
_CELLS_PER_CALL = 2 * 10**6  # gseapy keeps a Python float per set and gene
_CURVE_POINTS = 500


def over_representation(
    genes: Collection[str], background: Collection[str], sets: Sets, strata: pd.Series | None = None
) -> pd.DataFrame:
    """One-sided hypergeometric tests of `genes` against `background`, a row per set.

    Only genes of the background count. Every set is a test, even if it has none of `genes`. With
    `strata`, a value per gene, chance draws as many genes from each stratum as `genes` has there.
    """
    universe = pd.Index(sorted(set(background)), dtype=object)
    place = {gene: number for number, gene in enumerate(universe)}
    names = sorted(sets)
    members = [
        np.array(sorted({place[gene] for gene in sets[name] if gene in place}), int)
        for name in names
    ]
    chosen = universe.isin(list(genes))
    stratum = np.zeros(len(universe), int) if strata is None else pd.factorize(strata[universe])[0]
    totals = np.bincount(stratum)
    drawn = np.bincount(stratum[chosen], minlength=len(totals))
    sizes = np.array([np.bincount(stratum[rows], minlength=len(totals)) for rows in members], int)
    sizes = sizes.reshape(len(names), len(totals))
    hits = [rows[chosen[rows]] for rows in members]

    @cache
    def tail(overlap: int, counts: tuple[int, ...]) -> float:
        if overlap == 0:
            return 1.0
        if len(counts) == 1:
            return float(hypergeom.sf(overlap - 1, totals[0], counts[0], drawn[0]))
        total = reduce(np.convolve, map(_hypergeometric_masses, totals, counts, drawn))
        return min(1.0, float(total[overlap:].sum()))

    p = np.array([tail(len(rows), tuple(size)) for rows, size in zip(hits, sizes, strict=True)])
    table = pd.DataFrame(
        {
            "size": sizes.sum(axis=1),
            "overlap": np.array([len(rows) for rows in hits], int),
            "expected": (sizes * drawn / totals).sum(axis=1),
        },
        pd.Index(names, name="set", dtype=object),
    )
    return table.assign(
        fold=table["overlap"] / table["expected"],
        p=p,
        q=benjamini_hochberg(p),
        genes=[";".join(universe.to_numpy()[rows]) for rows in hits],
    ).sort_values("p", kind="stable")


def _hypergeometric_masses(total: int, marked: int, drawn: int) -> np.ndarray:
    """P(0), P(1), ... marked among the drawn. SciPy's takes too long over whole supports."""
    counts = np.arange(max(0, marked + drawn - total), min(marked, drawn) + 1)
    cells = (counts, marked - counts, drawn - counts, total - marked - drawn + counts)
    logs = -np.sum([gammaln(cell + 1) for cell in cells], axis=0)
    masses = np.exp(logs - logs.max())
    return np.concatenate([np.zeros(counts[0]), masses / masses.sum()])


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
    import gseapy

    ties = name_keys(scores.index, random_state, "gsea ties")
    ranked = scores.iloc[np.lexsort((ties, -scores.to_numpy(float)))]
    # Plain aliases, since gseapy changes the case of names and joins them with semicolons.
    gene_of = {f"G{number}": gene for number, gene in enumerate(ranked.index)}
    alias = {gene: name for name, gene in gene_of.items()}
    members = {
        name: sorted({alias[g] for g in genes if g in alias}) for name, genes in sets.items()
    }
    names = sorted(members, key=lambda name: (len(members[name]), name))
    ranks = np.unique(np.linspace(1, len(ranked), _CURVE_POINTS).round().astype(int))
    rows, curves, step = [], {}, max(1, _CELLS_PER_CALL // len(ranked))
    for start in range(0, len(names), step):
        tile = {f"S{number:07d}": name for number, name in enumerate(names[start : start + step])}
        with _without_log_warnings():
            found = gseapy.prerank(
                pd.Series(ranked.to_numpy(float), list(gene_of)),
                {key: members[name] for key, name in tile.items()},
                min_size=1,
                max_size=len(ranked),
                permutation_num=n_permutations,
                ascending=None,
                method="multilevel",
                eps=SMALLEST_P,
                seed=int(name_keys([start], random_state, "gsea")[0] >> np.uint64(33)),
                threads=allowed_cores(n_jobs),
                no_plot=True,
            ).results
        for key, name in tile.items():
            one = found[key]
            leading = ";".join(gene_of[gene] for gene in one["lead_genes"].split(";") if gene)
            rows.append((name, len(members[name]), one["es"], one["nes"], one["pval"], leading))
            curves[name] = np.array(one["RES"])[ranks - 1]
    table = pd.DataFrame(rows, columns=["set", "size", "es", "nes", "p", "leading_edge"])
    table.insert(5, "q", benjamini_hochberg(table["p"].to_numpy(float)))
    return table.sort_values(["p", "set"]).set_index("set"), pd.DataFrame(curves, ranks)


@contextmanager
def _without_log_warnings() -> Iterator[None]:
    """gseapy warns that ties are in an arbitrary order, which here they are not."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(before)
