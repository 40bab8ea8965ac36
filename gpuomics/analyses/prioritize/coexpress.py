"""The co-expression matrix that `prioritize` learns from: genes x panel genes."""

from typing import Any

import numpy as np
import pandas as pd

from gpuomics.analyses.prioritize.coexpression_matrix import (
    correlation_spread,
    correlations,
    unit_ranks,
)
from gpuomics.analyses.prioritize.options import PanelRules
from gpuomics.errors import InputError
from gpuomics.results.plots import Histogram, Plot, Scatter
from gpuomics.results.result import Dropped, Result
from gpuomics.tables.arrays import to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples, positions
from gpuomics.tables.order import name_order

LEAST_SAMPLES = 5
SCALES = {
    "linear": "were taken as abundances, such as TPM, and missing ones as 0",
    "counts": "were taken as raw counts, and missing ones as 0, and turned into counts per million",
    "log": "were taken as log2(abundance + 1), and missing ones as the gene's median",
    "intensities": "were taken as raw intensities, and missing ones as the gene's median",
    "relative": "are ratios or include negative ones, so they were taken as relative, and missing "
    "ones as the gene's median",
}
PAPER_RULES = PanelRules()


def coexpress(
    rna: Matrix,
    rules: PanelRules = PAPER_RULES,
    panel: list[str] | None = None,
    backend: str | None = None,
    n_jobs: int | None = None,
    file_scale: str = "log",
) -> Result:
    """Correlate every expressed gene with the panel genes, which are chosen unless given.

    `rna` is in log2 units, to which the reader brought it from `file_scale`.
    """
    dropped, measured = Dropped(), rna.observed(axis=1) > 0
    dropped.add("sample", rna.samples[~measured], "all its values are missing")
    if measured.sum() < LEAST_SAMPLES:
        raise InputError(
            f"{rna.source} has {measured.sum()} sample(s) with values. Correlations need at least "
            f"{LEAST_SAMPLES}, and are useful from about 50."
        )
    order = name_order(rna.samples)
    rna = rna.take_samples(order[measured[order]]).take_features(name_order(rna.features))
    scale, genes, values = _expressed(rna, file_scale, rules, dropped)
    ranks = unit_ranks(values)
    table = _variation(values, scale).set_axis(genes.rename("gene"))
    table["correlation_sd"] = correlation_spread(ranks, backend, n_jobs)
    if panel is None:
        table["panel"] = _chosen(table, rules, rna.source)
    else:
        places = positions(pd.Index(panel), genes)
        if (places < 0).all():
            raise InputError(
                f"No gene of the panel is among the expressed genes of {rna.source}. The panel "
                f"has {examples(panel)}; the file has {examples(genes)}."
            )
        dropped.add("panel gene", np.array(panel)[places < 0], "not among the expressed genes")
        table["panel"] = np.isin(np.arange(len(genes)), places)
    chosen = np.flatnonzero(table["panel"])
    rho = correlations(ranks, chosen, backend, n_jobs)
    summary: dict[str, Any] = {
        "n_samples": len(rna.samples),
        "n_genes": len(genes),
        "n_panel_genes": len(chosen),
        "scale": scale,
    }
    return Result(
        title="Co-expression with panel genes",
        answer="Correlated {n_genes:,} genes with {n_panel_genes:,} panel genes over {n_samples:,} "
        "samples.".format(**summary),
        summary=summary,
        tables={
            "coexpression": pd.DataFrame(rho, table.index, genes[chosen].astype(str)),
            "genes": table,
        },
        methods=_methods(scale, rules, panel is not None),
        dropped=dropped,
        as_parquet=("coexpression",),
        plots=_plots(table, rho),
    )


def _methods(scale: str, rules: PanelRules, panel_given: bool) -> str:
    filtered = f"Genes needed a peak above {rules.min_peak:g}."
    eligible = f"genes with a median above {rules.min_median:g}"
    variation = "coefficient of variation of log2(abundance + 2)"
    if scale == "relative":
        filtered, eligible = "No gene was filtered by abundance.", "genes"
        variation = "standard deviation of their values"
    chosen = (
        f"The panel is the {eligible} that lie above the {rules.quantile:.0%} quantile both in the "
        f"{variation} and in the standard deviation of their correlations with all genes."
    )
    return (
        "Following Wong et al. (2023), genes were correlated with a panel by Spearman's rho. The "
        f"values {SCALES[scale]}. {filtered} {'The panel was given.' if panel_given else chosen}"
    )


def _expressed(
    rna: Matrix, file_scale: str, rules: PanelRules, dropped: Dropped
) -> tuple[str, Any, np.ndarray]:
    """The file's scale, the genes that can be correlated, and their filled linear values."""
    values = to_host(rna.values).T
    scale = file_scale
    if scale == "ratios" or (scale == "log" and np.nanmin(values) < 0):
        scale = "relative"
    kept = np.ones(len(values), bool)

    def drop(unfit: np.ndarray, reason: str) -> None:
        dropped.add("gene", rna.features[kept & unfit], reason)
        kept[unfit] = False

    if scale in ("counts", "linear"):
        # Round away the error of undoing the logarithm, so that a value that lay exactly on a
        # filter's limit still does.
        values = np.nan_to_num(np.exp2(values) - 1).round(10)
    else:
        gaps = np.isnan(values).mean(axis=1)
        drop(gaps > 0.5, "missing in more than half of the samples")
        medians, some = np.zeros(len(values)), kept & (gaps > 0)
        medians[some] = np.nanmedian(values[some], axis=1)
        values = np.where(np.isnan(values), medians[:, None], values)
        values = np.exp2(values) - 1 if scale != "relative" else values
    if scale != "relative":
        drop(values.max(axis=1) <= rules.min_peak, f"never above {rules.min_peak:g}")
    drop(np.ptp(values, axis=1) == 0, "constant")
    if kept.sum() < 2:
        raise InputError(
            f"{rna.source} has {kept.sum()} gene(s) that vary and pass the filters. Its values "
            f"{SCALES[scale]}. If they are small, lower --min-peak and --min-median."
        )
    return scale, rna.features[kept], values[kept]


def _variation(values: np.ndarray, scale: str) -> pd.DataFrame:
    if scale == "relative":
        return pd.DataFrame({"median": np.nan, "variation": values.std(axis=1, ddof=1)})
    logs = np.log2(values + 2)
    variation = logs.std(axis=1, ddof=1) / logs.mean(axis=1)
    return pd.DataFrame({"median": np.median(values, axis=1), "variation": variation})


def _chosen(table: pd.DataFrame, rules: PanelRules, source: str) -> pd.Series:
    eligible = ~(table["median"] <= rules.min_median)
    spreads = table[["variation", "correlation_sd"]]
    chosen = eligible & (spreads > spreads[eligible].quantile(rules.quantile)).all(axis=1)
    if chosen.sum() < 2:
        raise InputError(
            f"Only {chosen.sum()} of the {len(table)} genes of {source} qualify for the panel. "
            "Lower --quantile or --min-median, or name the genes with --panel."
        )
    return chosen


def _plots(table: pd.DataFrame, rho: np.ndarray) -> list[Plot]:
    return [
        Scatter(
            "Choice of the panel",
            "A dot per gene. Panel genes vary most, and their correlations with other genes are "
            "most spread out.",
            "standard deviation of correlations",
            "variation of expression",
            table["correlation_sd"].to_numpy(),
            table["variation"].to_numpy(),
            groups=np.where(table["panel"], "panel", "other").tolist(),
            name="panel",
        ),
        Histogram(
            "Correlations",
            "An even sample of the matrix's values.",
            "Spearman's rho",
            "pairs",
            {"rho": rho.ravel()[:: max(1, rho.size // 100_000)]},
            name="correlations",
        ),
    ]
