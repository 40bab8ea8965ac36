"""The words and figures of an `ifs` result."""

from typing import Any

import pandas as pd

from gpuomics.analyses.panel.estimator import PanelClassifier
from gpuomics.analyses.panel.inputs import ranking_methods
from gpuomics.results.plots import Bars, Heatmap, Lines, Plot
from gpuomics.results.result import Dropped, Result
from gpuomics.tables.names import examples

SHOWN = 50


def describe(
    model: PanelClassifier,
    summary: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    dropped: Dropped,
    label: str,
    grouped: bool,
) -> Result:
    """The test set's score is the headline."""
    answer = (
        "A panel of {n_features} feature(s) ({classifier}) has an MCC of {test_mcc:.3f} (95% "
        "interval {test_mcc_low:.3f} to {test_mcc_high:.3f}) on {n_test_samples:,} test samples."
    ).format(**summary)
    if summary["rule"] == "reach":
        summary["target_reached"] = summary["selection_mcc"] >= model.target_mcc
        if not summary["target_reached"]:
            answer += f" No size reached an MCC of {model.target_mcc:g}, so the best was taken."
    if summary["n_ranked"] < summary["n_candidates"]:
        answer += " The ranking was cut at {n_ranked:,} of {n_candidates:,}.".format(**summary)
    noted = tables["classes"].index[tables["classes"]["note"] != ""]
    if len(noted):
        answer += f" {len(noted)} class(es) are very small: {examples(noted)}; see classes.tsv."
    return Result(
        title=f"A panel for {label}",
        answer=answer,
        summary=summary,
        tables=tables,
        methods=_methods(model, summary, tables["curve"]["classifier"].nunique(), grouped),
        dropped=dropped,
        plots=_plots(summary, tables),
        excerpts={"Classes": tables["classes"], "The panel": tables["panel"].head(SHOWN)},
        model=model,
    )


def _methods(model: PanelClassifier, summary: dict[str, Any], tried: int, grouped: bool) -> str:
    machines = f"one-vs-one linear SVMs (C = {model.C:g})"
    classifier = {
        "svm": f"a vote of {machines}",
        "knn": "the nearest neighbour",
        "dagging": f"Dagging: a vote of {machines} on {model.n_parts} disjoint parts",
        "forest": f"a random forest of {model.n_estimators} trees",
    }[model.classifier]
    choice = {
        "one-se": "the smallest within one standard error of the best",
        "best": "the one with the best MCC",
        "reach": f"the first to reach an MCC of {model.target_mcc:g}, or else the best",
        "size": "of a size fixed beforehand",
    }[summary["rule"]]
    return (
        f"Samples were split by class{', in whole groups,' * grouped} into "
        f"{summary['n_training_samples']:,} for training and {summary['n_test_samples']:,} for "
        f"testing. {ranking_methods(model)} In incremental feature selection (Zhang et al., "
        f"2015), prefixes of up to {summary['n_ranked']} features were scored by the multiclass "
        f"MCC (Gorodkin, 2004) in {summary['n_folds']}-fold cross-validation, with "
        "discretisation, ranking, mean imputation and min-max scaling redone in each fold. The "
        f"classifier was {classifier}{f', whose curve was the highest of {tried}' * (tried > 1)}. "
        f"The panel was {choice}. It was fitted on the training set and applied once to the test "
        "set; the interval is from a Bayesian bootstrap of that set."
    )


def _plots(summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> list[Plot]:
    curves = {}
    for name, curve in tables["curve"].groupby("classifier", sort=False):
        mcc, error = curve["mcc"].to_numpy(), curve["standard_error"].to_numpy()
        curves[name] = (curve.index.to_numpy(), mcc, mcc - error, mcc + error)
    return [
        Lines(
            "Selection curve",
            "Cross-validated in the training set, with one standard error. The dashed size was "
            "chosen from this curve, so quote the test set's score and not the value here.",
            "features",
            "MCC",
            curves,
            mark=summary["n_features"],
            name="curve",
        ),
        Heatmap(
            "Test set",
            "Samples on the diagonal were classified correctly.",
            "predicted",
            "observed",
            tables["confusion"],
            value_label="samples",
            annotated=len(tables["confusion"]) <= 15,
            name="confusion",
        ),
        Bars(
            "MCC by class",
            "Each class against all the others: 0 is chance, and 1 is perfect.",
            "MCC",
            "",
            tables["classes"][["test_mcc", "selection_mcc"]].set_axis(
                ["test", "selection"], axis=1
            ),
            name="mcc_by_class",
        ),
    ]
