"""Correlate two layers gene by gene, overall and in two classes."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.analyses.correlate.options import Options
from gpuomics.analyses.correlate.text import describe
from gpuomics.engine import Stages
from gpuomics.errors import InputError
from gpuomics.estimators.cohorts import Cohort
from gpuomics.preparation.matching import with_match_check
from gpuomics.preparation.patients import Grouping, with_patients
from gpuomics.preparation.samples import with_both_layers, with_labels
from gpuomics.preparation.two_layers import (
    with_column,
    with_expressed_genes,
    with_shared_genes,
    with_two_classes,
)
from gpuomics.results.result import Dropped, Result
from gpuomics.stats.correlation import (
    bootstrap_correlation,
    class_codes,
    correlation_shift,
    flag_threshold,
)
from gpuomics.stats.covariates import design_matrix, is_numeric, known_effects
from gpuomics.stats.fdr import benjamini_hochberg
from gpuomics.stats.metrics import mean_of_known, nrmse
from gpuomics.stats.paired import Paired, pair_layers, residuals
from gpuomics.stats.patients import INDEPENDENT
from gpuomics.stats.rank_tests import median_rank_change, rank_sum_p
from gpuomics.tables.align import for_sites
from gpuomics.tables.arrays import to_host

PAPER_P = 0.05


def correlate(
    cohort: Cohort,
    options: Options,
    labels: pd.Series | None = None,
    grouping: Grouping | None = None,
    covariates: Sequence[pd.Series] = (),
    excluded: Sequence[str] | None = None,
    **running: Any,
) -> Result:
    """With `labels`, also compare two classes' correlations and abundances.

    `running` holds the seed, the backend and the number of threads.
    """
    dropped = Dropped()
    cohort = with_both_layers(cohort, dropped)
    for covariate in covariates:
        cohort = with_column(cohort, covariate, dropped)
    if labels is not None:
        cohort, labels = with_two_classes(
            cohort, labels, options.case, options.control, dropped, excluded
        )
    layers = (
        with_expressed_genes(table, dropped) if options.counts in (name, "both") else table
        for name, table in cohort._asdict().items()
    )
    rna, protein = layers
    cohort = with_shared_genes(Cohort(for_sites(rna, protein), for_sites(protein, rna)), dropped)
    covariates = [with_labels(cohort.rna, column, Dropped())[1] for column in covariates]
    effects = known_effects(cohort.rna.samples, labels, covariates)
    grouping = grouping or Grouping()
    patients = grouping.patients(cohort, effects)
    groups = patients.units if grouping.stated and grouping.column is not None else patients.groups
    # The suffix keeps a --numeric-covariate a quantity, whatever its name suggests.
    named = {f"{own.name}{' (quantity)' * is_numeric(own)}": own for own in covariates}
    common: dict[str, Any] = running | {
        "groups": INDEPENDENT if groups is None else groups,
        "covariates": pd.DataFrame(named) if named else None,
    }

    stages = Stages([2, 2 * (labels is not None)])
    with stages.next("bootstrap"):
        table = bootstrap_correlation(
            cohort.rna,
            cohort.protein,
            options.method,
            options.resamples,
            interval=options.interval,
            confidence=options.confidence,
            labels=labels,
            **common,
        )
    if table["r"].isna().all():
        raise InputError(f"No gene has a correlation: {table['note'].mode()[0]}.")
    for note, genes in table.groupby("note").groups.items():
        dropped.add("gene", genes if note else [], note)
    pairs = pair_layers(*cohort)
    x, y = to_host(pairs.x), to_host(pairs.y)
    table.insert(table.columns.get_loc("q") + 1, "nrmse", nrmse(y.T, x.T)[pairs.given_order])
    summary: dict[str, Any] = {
        "method": options.method,
        "n_samples": len(pairs.samples),
        "n_genes": len(table),
        "n_genes_tested": int(table["r"].notna().sum()),
        "median_r": float(table["r"].median()),
        "mean_r": mean_of_known(table["r"].to_numpy()),
        "mean_nrmse": mean_of_known(table["nrmse"].to_numpy()),
        "n_significant": int((table["q"] < options.fdr).sum()),
        "n_significant_positive": int(((table["q"] < options.fdr) & (table["r"] > 0)).sum()),
    }
    if covariates:
        summary["covariates"] = {
            own.name: "number" if is_numeric(own) else "factor" for own in covariates
        }
    tables, codes = {"correlations": table}, None
    if labels is not None:
        with stages.next("permutations"):
            shift = correlation_shift(
                cohort.rna, cohort.protein, labels, options.method, options.permutations, **common
            )
        codes, names = class_codes(pairs.per_sample(labels, "labels"))
        tables["abundance"] = _abundance(pairs, codes, pairs.units(groups), covariates)
        lists = _lists(table, tables["abundance"], options.fdr)
        tables["overlap"] = _overlap(lists)
        summary |= {
            "control": names[0],
            "case": names[1],
            "n_control": int((codes == 0).sum()),
            "n_case": int(codes.sum()),
            "median_r_control": float(table[f"r_{names[0]}"].median()),
            "median_r_case": float(table[f"r_{names[1]}"].median()),
            "shift": shift.shift,
            "shift_p": shift.p,
            "paper_threshold": float(flag_threshold(len(codes))),
            "n_paper_flag": int(table["paper_flag"].sum()),
        }
        summary |= {
            f"n_differential_{name}": int(found.sum()) for name, found in lists["fdr"].items()
        }
    result = describe(summary, tables, pairs, codes, options, groups is not None, dropped)
    return with_patients(with_match_check(result, cohort), patients, "resampled together")


def _abundance(
    pairs: Paired, codes: np.ndarray, units: np.ndarray, covariates: Sequence[pd.Series]
) -> pd.DataFrame:
    """Test whether each gene's RNA and protein levels differ between the two classes.

    Covariates are removed without regard to the classes, which errs towards finding no difference.
    """
    columns = {}
    for layer, values in (("rna", to_host(pairs.x)), ("protein", to_host(pairs.y))):
        if covariates:
            design = np.column_stack(
                [np.ones(len(codes)), design_matrix(pairs.samples, covariates)]
            )
            values = (
                residuals(values, design)[0] + pd.DataFrame(values).mean(axis=1).to_numpy()[:, None]
            )
        p = rank_sum_p(values, codes, units)
        columns[f"{layer}_rank_change"] = median_rank_change(values, codes)
        columns |= {f"{layer}_p": p, f"{layer}_q": benjamini_hochberg(p)}
    return pd.DataFrame(columns, pairs.genes.rename("gene")).iloc[pairs.given_order]


def _lists(table: pd.DataFrame, abundance: pd.DataFrame, fdr: float) -> dict[str, pd.DataFrame]:
    """Which genes differ in each way: at the false discovery rate, and by the paper's rules."""
    strict = {layer: abundance[f"{layer}_q"] < fdr for layer in ("rna", "protein")}
    paper = {layer: abundance[f"{layer}_p"] < PAPER_P for layer in ("rna", "protein")}
    return {
        "fdr": pd.DataFrame(strict | {"correlation": table["difference_q"] < fdr}),
        "paper": pd.DataFrame(paper | {"correlation": table["paper_flag"]}),
    }


def _overlap(lists: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The seven regions of a Venn diagram."""
    rows = {}
    for region in sorted(product((True, False), repeat=3), key=sum)[1:]:
        name = " and ".join(lists["fdr"].columns[list(region)]) + " only" * (sum(region) < 3)
        rows[name] = {
            rule: int((found.to_numpy() == region).all(axis=1).sum())
            for rule, found in lists.items()
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("differs_in")
