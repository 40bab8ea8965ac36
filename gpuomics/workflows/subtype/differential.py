"""Moderated t-tests between every two classes, and the prefilter that follows from them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.stats.covariates import is_numeric
from gpuomics.stats.differential import (
    class_codes,
    cohort_tests,
    comparison_names,
    counts_of,
    long_table,
)
from gpuomics.stats.prefilter import Evidence, Prefilter
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples
from gpuomics.tables.order import in_name_order
from gpuomics.workflows.classes import with_classes
from gpuomics.workflows.result import Bars, Dropped, Figure, Histogram, Result, Scatter
from gpuomics.workflows.samples import with_labels


class Labelled(NamedTuple):
    """Samples and features in name order, and each sample's place among the classes."""

    data: Matrix
    classes: np.ndarray
    codes: np.ndarray


def labelled(
    data: Matrix, labels: pd.Series, evidence: Evidence, dropped: Dropped, least: int = 1
) -> Labelled:
    """The samples that have values, a class of at least `least` samples, and every covariate."""
    for covariate in evidence.covariates:
        before, (data, _) = data.samples, with_labels(data, covariate, Dropped())
        dropped.add("sample", before.difference(data.samples), f"has no {covariate.name!r}")
    data, labels = with_classes(in_name_order(data), labels, dropped, least)
    return Labelled(data, *class_codes(labels))


def for_samples(evidence: Evidence, data: Matrix) -> Evidence:
    """With the covariates under the sample names of `data`, which may be spelled differently."""
    covariates = [with_labels(data, covariate, Dropped())[1] for covariate in evidence.covariates]
    return evidence._replace(covariates=covariates)


def differential(
    data: Matrix,
    labels: pd.Series,
    evidence: Evidence,
    rule: Prefilter,
    backend: str | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Test every feature in every comparison, and list those that the prefilter takes."""
    dropped = Dropped()
    data, classes, codes = labelled(data, labels, evidence, dropped)
    evidence = for_samples(evidence, data)
    tests = cohort_tests(data, codes, evidence.covariates, evidence.counts, backend, n_jobs)
    change, names = tests.log2_fold_change, comparison_names(classes)
    passing, tested = rule.passing(change, tests.q), ~np.isnan(tests.p)
    chosen, too_few = rule.choose(change, tests.p, tests.q)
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
        "method": "limma" if evidence.counts is None else "DEqMS",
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
    if too_few.any():
        answer += (
            f" Fewer than {rule.least} pass in {examples(comparisons.index[too_few])}, where it "
            "is topped up by p alone."
        )
    figures = _figures(table, comparisons)
    if evidence.counts is not None:
        features["count"] = counts_of(data, evidence.counts)
        lacking = features.index[features["count"].isna()]
        dropped.add("feature", lacking, "has no count, so it was tested with limma's prior")
        summary["n_without_count"] = len(lacking)
    return Result(
        title="Differential abundance",
        answer=answer,
        summary=summary,
        tables={"tests": table, "features": features, "comparisons": comparisons},
        methods=describe_tests(evidence, rule),
        dropped=dropped,
        figures=figures,
        excerpts={
            "Comparisons": comparisons,
            "Smallest p-values": table.nsmallest(15, "p").iloc[:, :5],
        },
    )


def describe_tests(evidence: Evidence, rule: Prefilter) -> str:
    """The tests and the prefilter, for a methods section."""
    prior = "limma (Smyth, 2004)"
    if evidence.counts is not None:
        prior = "DEqMS (Zhu et al., 2020), whose prior follows the PSM count"
    terms = [
        f"{covariate.name} (as a {'number' if is_numeric(covariate) else 'factor'})"
        for covariate in evidence.covariates
    ]
    adjusted = f", adjusted for {' and '.join(terms)}" if terms else ""
    return (
        f"Each feature was fitted on its observed values with a mean per class{adjusted}. Every "
        f"two classes were compared by the moderated t-test of {prior}, with Benjamini-Hochberg "
        f"adjustment per comparison. Of the features with q < {rule.q:g} and |log2 fold change| > "
        f"{rule.fold_change:g}, each comparison took the {rule.top} with the smallest p in each "
        f"direction; where fewer than {rule.least} passed, it was topped up by p alone. This "
        "prefilter is after Lehtiö et al. (2021)."
    )


def _figures(table: pd.DataFrame, comparisons: pd.DataFrame) -> list[Figure]:
    name = (comparisons["up"] + comparisons["down"]).idxmax()
    shown = table[(table["comparison"] == name) & table["p"].notna()]
    return [
        Bars(
            "Features that pass",
            "Up means higher in the class that is named first.",
            "features",
            "",
            comparisons[["up", "down"]],
        ),
        Scatter(
            f"Volcano plot of {name}",
            "The comparison in which most features pass.",
            "log2 fold change",
            "-log10 p",
            shown["log2_fold_change"].to_numpy(),
            -np.log10(shown["p"].to_numpy().clip(1e-300)),
            groups=np.where(shown["passes"], "passes", "does not pass").tolist(),
        ),
        Histogram(
            "P-values of all comparisons",
            "Flat, apart from a peak at zero, if the model fits.",
            "p",
            "tests",
            {"p": table["p"].dropna().to_numpy()},
        ),
    ]
