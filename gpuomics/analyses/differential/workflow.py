"""Moderated t-tests between classes, and the prefilter that follows from them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuomics.analyses.differential import figures
from gpuomics.analyses.differential.contrasts import Contrasts, overall_test
from gpuomics.errors import InputError
from gpuomics.preparation.design import describe_tests, for_samples, labelled
from gpuomics.preparation.patients import Grouping, with_patients
from gpuomics.results.result import Dropped, Result
from gpuomics.stats.blocks import arrange_rows
from gpuomics.stats.differential import Tests, cohort_tests, counts_of
from gpuomics.stats.prefilter import Prefilter, SideData
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples


def differential(
    data: Matrix,
    labels: pd.Series,
    side_data: SideData,
    rule: Prefilter,
    grouping: Grouping,
    contrasts: Contrasts,
    reports_prefilter: bool,
    excluded: Sequence[str] | None = None,
    backend: str | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Test every feature in every comparison, and list those that the prefilter takes."""
    dropped = Dropped()
    data, classes, codes = cohort = labelled(data, labels, side_data, dropped, excluded=excluded)
    contrasts.check(classes)
    side_data, patients = for_samples(side_data, cohort, grouping)
    covariates, groups = side_data.covariates, side_data.groups

    def fit(own: np.ndarray) -> Tests:
        return cohort_tests(data, own, covariates, side_data.counts, backend, n_jobs, groups)

    model = fit(codes)
    tests = contrasts.choose(classes, model, lambda code: fit((codes == code).astype(int)))
    change, names = tests.log2_fold_change, tests.pairs.index
    passing, tested = rule.passing(change, tests.q), ~np.isnan(tests.p)
    chosen, too_few = rule.choose(change, tests.p, tests.q)
    too_few &= tested.any(axis=1)
    if not tested.any():
        raise InputError(f"No feature of {data.source} has enough varying values to be tested.")
    dropped.add("feature", data.features[~tested.any(axis=0)], "no two classes can be compared")

    table = tests.table(data.features)
    table["passes"], table["selected"] = passing.ravel(), chosen.ravel()
    reason = "not tested: a class has no value, or its values are confounded with a covariate"
    table["note"] = np.select([np.isnan(change), ~tested], [reason, "no variance"], "").ravel()
    for side, own in tests.pairs.items():
        table[side] = own.array.repeat(len(data.features))
    features = pd.DataFrame({"n": data.observed()}, data.features.rename("feature"))
    for name in ("residual_df", "prior_variance", "posterior_variance"):
        features[name] = getattr(model, name)
    features["passes"], features["selected"] = passing.any(axis=0), chosen.any(axis=0)
    features = features.assign(**overall_test(model, len(classes)))
    comparisons = pd.DataFrame(
        {
            "tested": tested.sum(axis=1),
            "up": (passing & (change > 0)).sum(axis=1),
            "down": (passing & (change < 0)).sum(axis=1),
            "selected": chosen.sum(axis=1),
            "selected_by_p_alone": too_few,
            **{side: own.array for side, own in tests.pairs.items()},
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
        "n_overall": int((features["f_q"] < rule.q).sum()),
        "prior_df": float(model.prior_df),
    }
    answer = (
        f"{summary['n_passing']:,} of {len(features):,} features differ in at least one of "
        f"{len(names)} comparison(s) (q < {rule.q:g}, |log2 fold change| > {rule.fold_change:g})."
    )
    if len(names) == 1:
        only = tests.pairs.iloc[0]
        answer += f" The comparison is {only['case']} against {only['control']}."
    if len(classes) > 2 and features["f"].notna().any():
        answer += (
            f" By the F test, {summary['n_overall']:,} differ among all {len(classes)} classes."
        )
    if not np.isnan(model.correlation):
        summary["patient_correlation"] = float(model.correlation)
    if len(untested := comparisons.index[~tested.any(axis=1)]):
        answer += (
            f" {len(untested)} comparison(s) could not be tested, for lack of values or because "
            f"the covariates hide them: {examples(untested, 6)}."
        )
    if reports_prefilter:
        answer += f" The prefilter takes {summary['n_selected']:,}."
    if reports_prefilter and too_few.any():
        answer += (
            f" Fewer than {rule.least} pass in {examples(comparisons.index[too_few])}, where it "
            "is topped up by p alone."
        )
    plots = figures.plots(cohort, tests, comparisons, rule)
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
        methods=describe_tests(side_data, rule, tests.description),
        dropped=dropped,
        plots=plots,
        classes=tuple(map(str, classes)),
        excerpts={
            "Comparisons": comparisons[["case", "control", "tested", "up", "down"]],
            "Smallest p-values": table.nsmallest(15, "p").iloc[:, :5],
        },
    )
    handling = arrange_rows(data.samples, codes, covariates, groups).handling()
    return with_patients(result, patients, handling)
