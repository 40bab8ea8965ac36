"""The figures of `differential`."""

import numpy as np
import pandas as pd

from gpuomics.analyses.differential.contrasts import Compared
from gpuomics.preparation.design import Labelled
from gpuomics.results.class_heat_map import class_heat_map
from gpuomics.results.plots import Bars, Histogram, Plot, Scatter
from gpuomics.stats.prefilter import Prefilter

MOST_VOLCANOES = 28  # every two of eight classes
NAMED_EACH_WAY = 6
HEAT_MAP_ROWS = 30


def plots(
    cohort: Labelled, compared: Compared, comparisons: pd.DataFrame, rule: Prefilter
) -> list[Plot]:
    """The comparison in which most features pass has the figure `volcano`, and comes first."""
    passing = rule.passing(compared.log2_fold_change, compared.q)
    order = np.argsort(-passing.sum(axis=1), kind="stable")
    order = order[~np.isnan(compared.p[order]).all(axis=1)][:MOST_VOLCANOES]
    caption = "Up means higher in the class that is named first."
    counts = comparisons[["up", "down"]]
    found: list[Plot] = [
        Bars("Features that pass", caption, "features", "", counts, name="passing")
    ]
    for row in order:
        name = "volcano" if row == order[0] else f"volcano_{compared.pairs.index[row]}"
        name += f"_{row}" * any(plot.name == name for plot in found)
        found.append(_volcano(cohort.data.features, compared, row, rule, name))
    if passing.any():
        found.append(_heat_map(cohort, np.where(passing, compared.p, np.inf)))
    caption = "Flat, apart from a peak at zero, if the model fits."
    p = {"p": compared.p.ravel()}
    return [
        *found,
        Histogram("P-values of all comparisons", caption, "p", "tests", p, name="p_values"),
    ]


def _volcano(features: pd.Index, compared: Compared, row: int, rule: Prefilter, name: str) -> Plot:
    case, control = compared.pairs.iloc[row]
    tested = ~np.isnan(compared.p[row])
    change, p, q = (
        part[row, tested] for part in (compared.log2_fold_change, compared.p, compared.q)
    )
    passes, height = rule.passing(change, q), -np.log10(p.clip(1e-300))
    best = np.argsort(p, kind="stable")
    sides = (passes & (change > 0), passes & (change < 0))
    return Scatter(
        f"{case} against {control}",
        f"A feature has the colour of the class in which it is higher, if q < {rule.q:g} and "
        f"|log2 fold change| > {rule.fold_change:g}. The dashed lines mark those limits.",
        f"log2 fold change, {case} against {control}",
        "\N{MINUS SIGN}log10 p",
        change,
        height,
        groups=np.select(sides, [case, control], "does not pass").tolist(),
        muted="does not pass",
        names=features[tested],
        named=[place for side in sides for place in best[side[best]][:NAMED_EACH_WAY]],
        x_marks=(-rule.fold_change, rule.fold_change),
        y_marks=np.sort(height[q < rule.q])[:1].tolist(),
        name=name,
    )


def _heat_map(cohort: Labelled, p: np.ndarray) -> Plot:
    """Plot the strongest hits: every comparison's best, then every second best, and so on.

    `p` is comparisons x features, and is infinite where a feature does not pass.
    """
    ranks = np.where(np.isfinite(p), p.argsort(kind="stable").argsort(), np.inf).min(axis=0)
    best = np.argsort(ranks, kind="stable")[: min(HEAT_MAP_ROWS, np.isfinite(ranks).sum())]
    return class_heat_map(
        "The strongest hits",
        "Each comparison's smallest p-values, by the class in which they are highest. Values are "
        "not adjusted for covariates.",
        cohort.data.take_features(best),
        cohort.codes,
        cohort.classes,
    )
