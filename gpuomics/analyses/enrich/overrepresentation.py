"""Are a gene set's members commoner in a list than by chance?"""

from collections.abc import Collection, Mapping
from functools import cache, reduce

import numpy as np
import pandas as pd
from scipy.special import gammaln

from gpuomics.stats.fdr import benjamini_hochberg

Sets = Mapping[str, Collection[str]]


def places_of_sets(sets: Sets, genes: pd.Index) -> dict[str, np.ndarray]:
    """Return the sorted positions of each set's members in `genes`, with the sets in name order."""
    place = dict(zip(genes.tolist(), range(len(genes)), strict=True))
    return {
        name: np.array(sorted({place[gene] for gene in sets[name] if gene in place}), np.int64)
        for name in sorted(sets)
    }


def over_representation(
    lists: Sets, background: Collection[str], sets: Sets, strata: pd.Series | None = None
) -> dict[str, pd.DataFrame]:
    """One-sided hypergeometric tests of each list against `background`, a row per set.

    Only genes of the background count. Every set is a test, even if it has none of a list's. With
    `strata`, a value per gene, chance draws as many genes from each stratum as the list has there.
    """
    universe = pd.Index(list(background), dtype=object).unique()
    members, genes = places_of_sets(sets, universe), universe.to_numpy()
    stratum = np.zeros(len(universe), int)
    if strata is not None:
        stratum = pd.factorize(strata[universe], sort=True)[0]  # the order decides the rounding
    totals = np.bincount(stratum)
    sizes = np.array([np.bincount(stratum[own], minlength=len(totals)) for own in members.values()])
    log_factorials = gammaln(np.arange(len(universe) + 1) + 1)

    def masses(total: int, marked: int, drawn: int) -> np.ndarray:
        """Return the hypergeometric probabilities of drawing 0, 1, 2, ... marked genes.

        SciPy's function is too slow when every possible count is needed.
        """
        counts = np.arange(max(0, marked + drawn - total), min(marked, drawn) + 1)
        cells = (counts, marked - counts, drawn - counts, total - marked - drawn + counts)
        logs = -log_factorials[np.array(cells)].sum(axis=0)
        shares = np.exp(logs - logs.max())
        return np.concatenate([np.zeros(counts[0]), shares / shares.sum()])

    def test(chosen: np.ndarray) -> pd.DataFrame:
        drawn = np.bincount(stratum[chosen], minlength=len(totals))
        hits = [own[chosen[own]] for own in members.values()]

        @cache
        def tails(counts: tuple[int, ...]) -> np.ndarray:
            summed: np.ndarray = reduce(np.convolve, map(masses, totals, counts, drawn))
            return summed[::-1].cumsum()[::-1].clip(max=1)

        overlap, expected = np.array(list(map(len, hits))), (sizes * drawn / totals).sum(axis=1)
        both = zip(overlap.tolist(), map(tuple, sizes.tolist()), strict=True)
        p = np.array([tails(size)[count] if count else 1.0 for count, size in both])
        columns = {"size": sizes.sum(axis=1), "overlap": overlap, "expected": expected}
        with np.errstate(invalid="ignore"):  # for a list without any gene of the set's strata
            columns |= {"fold": overlap / expected, "p": p, "q": benjamini_hochberg(p)}
        columns["genes"] = [";".join(sorted(genes[own])) for own in hits]
        table = pd.DataFrame(columns, pd.Index(list(members), name="set", dtype=object))
        return table.take(np.argsort(p, kind="stable"))

    return {name: test(universe.isin(list(own))) for name, own in lists.items()}
