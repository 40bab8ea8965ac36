"""Moderated t-tests between every two classes, and the prefilter that follows from them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.preparation.design import describe_tests, for_samples, labelled
from gpuomics.preparation.patients import Grouping, with_patients
from gpuomics.results.plots import Bars, Histogram, Plot, Scatter
from gpuomics.results.result import Dropped, Result
from gpuomics.stats.blocks import arrange_rows
from gpuomics.stats.differential import (
    cohort_tests,
    comparison_names,
    counts_of,
    long_table,
)
from gpuomics.stats.prefilter import Prefilter, SideData
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples


def differential(
    data: Matrix,
    labels: pd.Series,
    side_data: SideData,
    rule: Prefilter,
    grouping: Grouping,
    excluded: Sequence[str] | None = None,
    backend: str | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Test every feature in every comparison, and list those that the prefilter takes."""
    dropped = Dropped()
    data, classes, codes = cohort = labelled(data, labels, side_data, dropped, excluded=excluded)
    side_data, patients = for_samples(side_data, cohort, grouping)
    covariates, groups = side_data.covariates, side_data.groups
    tests = cohort_tests(data, codes, covariates, side_data.counts, backend, n_jobs, groups)
    change, names = tests.log2_fold_change, comparison_names(classes)
    passing, tested = rule.passing(change, tests.q), ~np.isnan(tests.p)
    chosen, too_few = rule.choose(change, tests.p, tests.q)
    too_few &= tested.any(axis=1)
    if not tested.any():
        raise InputError(f"No feature of {data.source} has enough varying values to be tested.")
    dropped.add("feature", data.features[~tested.any(axis=0)], "no two classes can be compared")

    table = long_table(tests, data.features, classes)
    table["passes"], table["selected"] = passing.ravel(), chosen.ravel()
    reason = "not tested: a class has no value, or its values are confounded with a covariate"
    table["note"] = np.select([np.isnan(change), ~tested], [reason, "no variance"], "").ravel()
    features = pd.DataFrame({"n": data.observed()}, data.features.rename("feature"))
    for name in ("residual_df", "prior_variance", "posterior_variance"):
        features[name] = getattr(tests, name)
    features["passes"], features["selected"] = passing.any(axis=0), chosen.any(axis=0)
    comparisons = pd.DataFrame(
        {
            "tested": tested.sum(axis=1),
            "up": (passing & (change > 0)).sum(axis=1),
            "down": (passing & (change < 0)).sum(axis=1),
            "selected": chosen.sum(axis=1),
            "selected_by_p_alone": too_few,
        },
        pd.Index(names, name="comparison"),
    )
    summary = {
        "method": "limma" if side_data.counts is None else "DEqMS",
        "n_samples": len(codes),
        "n_features": len(features),
        "n_comparisons": len(names),
        "n_passing": int(features["passes"].sum()),
        "n_selected": int(features["selected"].sum()),
        "n_comparisons_by_p_alone": int(too_few.sum()),
        "prior_df": float(tests.prior_df),
    }
    answer = (
        f"{summary['n_passing']:,} of {len(features):,} features differ in at least one of "
        f"{len(names)} comparison(s) (q < {rule.q:g}, |log2 fold change| > {rule.fold_change:g}); "
        f"the prefilter takes {summary['n_selected']:,}."
    )
    if not np.isnan(tests.correlation):
        summary["patient_correlation"] = float(tests.correlation)
    if len(untested := comparisons.index[~tested.any(axis=1)]):
        answer += (
            f" {len(untested)} comparison(s) could not be tested, for lack of values or because "
            f"the covariates hide them: {examples(untested, 6)}."
        )
    if too_few.any():
        answer += (
            f" Fewer than {rule.least} pass in {examples(comparisons.index[too_few])}, where it "
            "is topped up by p alone."
        )
    plots = _plots(table, comparisons)
    if side_data.counts is not None:
        features["count"] = counts_of(data, side_data.counts)
        lacking = features.index[features["count"].isna()]
        dropped.add("feature", lacking, "has no count, so it was tested with limma's prior")
        summary["n_without_count"] = len(lacking)
    result = Result(
        title="Differential abundance",
        answer=answer,
        summary=summary,
        tables={"tests": table, "features": features, "comparisons": comparisons},
        methods=describe_tests(side_data, rule),
        dropped=dropped,
        plots=plots,
        excerpts={
            "Comparisons": comparisons,
            "Smallest p-values": table.nsmallest(15, "p").iloc[:, :5],
        },
    )
    treatment = arrange_rows(data.samples, codes, covariates, groups).treatment()
    return with_patients(result, patients, treatment)


def _plots(table: pd.DataFrame, comparisons: pd.DataFrame) -> list[Plot]:
    name = (comparisons["up"] + comparisons["down"])[comparisons["tested"] > 0].idxmax()
    shown = table[(table["comparison"] == name) & table["p"].notna()]
    return [
        Bars(
            "Features that pass",
            "Up means higher in the class that is named first.",
            "features",
            "",
            comparisons[["up", "down"]],
            name="passing",
        ),
        Scatter(
            f"Volcano plot of {name}",
            "The comparison in which most features pass.",
            "log2 fold change",
            "-log10 p",
            shown["log2_fold_change"].to_numpy(),
            -np.log10(shown["p"].to_numpy().clip(1e-300)),
            groups=np.where(shown["passes"], "passes", "does not pass").tolist(),
            name="volcano",
        ),
        Histogram(
            "P-values of all comparisons",
            "Flat, apart from a peak at zero, if the model fits.",
            "p",
            "tests",
            {"p": table["p"].dropna().to_numpy()},
            name="p_values",
        ),
    ]
