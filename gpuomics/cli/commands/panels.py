"""`gpuomics mrmr` and `gpuomics ifs`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option, Typer

from gpuomics.cli.options import Reading, Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from gpuomics.tables.matrix import Matrix
    from gpuomics.workflows.result import Result

Data = Annotated[
    Path,
    Option(help="Features x samples; or, without --labels, a row per sample with its class first."),
]
Labels = Annotated[Path | None, Option(help="A table with a row per sample.")]
Label = Annotated[str, Option(metavar="COLUMN", help="The column that holds the classes.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Samples with the same value stay together.")
]
Scheme = Annotated[
    Literal["mid", "miq"], Option(help="Relevance minus redundancy, or divided by it.")
]
Threshold = Annotated[
    float | None,
    Option(
        min=0,
        help="Cut features into three states, this many standard deviations from the mean. By "
        "default 1, unless the file holds at most five different whole numbers.",
    ),
]
Bins = Annotated[int | None, Option(min=2, help="Cut features into quantile bins instead.")]
Discrete = Annotated[bool, Option("--discrete", help="The values are states already.")]
Missing = Annotated[
    Literal["skip", "state"],
    Option(help="In the ranking, missing values are left out, or are a state of their own."),
]


def register(app: Typer) -> None:
    add_analysis(app, mrmr, writes=("ranking.tsv", "features.tsv", "model.npz"))
    add_analysis(app, ifs, writes=("curve.tsv", "panel.tsv", "predictions.tsv", "model.npz"))


def mrmr(
    shared: Shared,
    data: Data,
    labels: Labels = None,
    label: Label = "class",
    top: Annotated[int, Option(min=1, help="The length of the ranking.")] = 50,
    scheme: Scheme = "mid",
    threshold: Threshold = None,
    bins: Bins = None,
    discrete: Discrete = False,
    missing: Missing = "skip",
    resamples: Annotated[
        int, Option(min=0, help="Bootstrap resamples, to see how often each feature is chosen.")
    ] = 0,
    group: Group = None,
) -> "Result":
    """Rank features by relevance to the classes and by redundancy."""
    from gpuomics.models.panel.mrmr import MRMR
    from gpuomics.workflows.panel import mrmr as workflow

    matrix, classes, groups = _read(shared, data, labels, label, group, discrete)
    selector = MRMR(
        top,
        scheme=scheme,
        missing=missing,
        n_resamples=resamples,
        random_state=shared.seed,
        **_states(matrix, threshold, bins, discrete),
        **shared.compute,
    )
    return workflow.mrmr(selector, matrix, classes, groups)


def ifs(
    shared: Shared,
    data: Data,
    labels: Labels = None,
    label: Label = "class",
    classifier: Annotated[
        Literal["svm", "knn", "dagging", "forest", "all"],
        Option(help="all draws the four curves, and keeps the classifier whose curve is highest."),
    ] = "svm",
    top: Annotated[int, Option(min=1, help="The ranking is cut at this length.")] = 200,
    step: Annotated[int, Option(min=1, help="Try only every so many panel sizes.")] = 1,
    rule: Annotated[
        Literal["one-se", "best", "reach"],
        Option(
            help="The smallest panel within one standard error of the best, the best, or the "
            "first to reach --target-mcc."
        ),
    ] = "one-se",
    target_mcc: Annotated[
        float | None, Option(min=0, max=1, help="For --rule reach; by default 0.9.")
    ] = None,
    size: Annotated[
        int | None, Option(min=1, help="Take this many features, whatever the curve says.")
    ] = None,
    folds: Annotated[int, Option(min=2, help="Cross-validation folds of the training set.")] = 10,
    test_share: Annotated[
        float, Option(min=0.01, max=0.9, help="The share of each class that is set aside.")
    ] = 0.2,
    group: Group = None,
    scheme: Scheme = "mid",
    threshold: Threshold = None,
    bins: Bins = None,
    discrete: Discrete = False,
    missing: Missing = "skip",
    cost: Annotated[float, Option(help="The SVMs' C.")] = 1.0,
    parts: Annotated[int, Option(min=1, max=255, help="Dagging's disjoint parts.")] = 10,
    trees: Annotated[int, Option(min=1, help="Trees per forest.")] = 100,
) -> "Result":
    """Choose a panel by incremental feature selection, and test it."""
    from gpuomics.models.panel.estimator import CLASSIFIERS, PanelClassifier
    from gpuomics.workflows.panel import ifs as workflow

    if target_mcc is not None and rule != "reach":
        raise InputError("--target-mcc needs --rule reach.")
    matrix, classes, groups = _read(shared, data, labels, label, group, discrete)
    states = _states(matrix, threshold, bins, discrete)
    candidates = [
        PanelClassifier(
            name,
            max_features=top,
            step=step,
            rule=rule,
            target_mcc=0.9 if target_mcc is None else target_mcc,
            n_features=size,
            n_folds=folds,
            scheme=scheme,
            missing=missing,
            C=cost,
            n_parts=parts,
            n_estimators=trees,
            random_state=shared.seed,
            **states,
            **shared.compute,
        )
        for name in (CLASSIFIERS if classifier == "all" else [classifier])
    ]
    return workflow.ifs(candidates, matrix, classes, test_share, groups)


def _read(
    shared: Shared, data: Path, labels: Path | None, label: str, group: str | None, discrete: bool
) -> tuple["Matrix", "pd.Series", "pd.Series | None"]:
    from gpuomics.io.class_first import read_class_first

    if labels is None:
        if group is not None:
            raise InputError("--group names a column of --labels, which is not given.")
        for option in fields(Reading):
            if getattr(shared, option.name) not in (option.default, [], ()):
                raise InputError(
                    f"--{option.name.replace('_', '-')} needs --labels. A file with the class "
                    "first is read as it is."
                )
        return *read_class_first(data, label), None
    matrix = shared.read(data, "any" if discrete else "log")
    groups = shared.read_label(labels, group) if group else None
    return matrix, shared.read_label(labels, label), groups


def _states(
    matrix: "Matrix", threshold: float | None, bins: int | None, discrete: bool
) -> dict[str, Any]:
    from gpuomics.workflows.panel.inputs import looks_discrete

    given = (threshold is not None) + (bins is not None) + discrete
    if given > 1:
        raise InputError("Give only one of --threshold, --bins and --discrete.")
    if not given and not looks_discrete(matrix):
        threshold = 1.0
    return {"threshold": threshold, "bins": bins}
