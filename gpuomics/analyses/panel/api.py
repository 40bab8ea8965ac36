"""The public functions `mrmr` and `ifs`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from gpuomics.errors import InputError
from gpuomics.interface.declaration import analysis
from gpuomics.interface.options import (
    ExcludeClass,
    Group,
    Label,
    OptionalLabels,
)
from gpuomics.interface.parameters import Option
from gpuomics.interface.run import READING_OPTIONS, Run
from gpuomics.io.sources import Source
from gpuomics.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

    from gpuomics.preparation.patients import Grouping
    from gpuomics.tables.matrix import Matrix

Data = Annotated[
    Source,
    Option(help="Features x samples; or, without --labels, a row per sample with its class first."),
]


@dataclass(frozen=True)
class Ranking:
    """How features are cut into states, and ranked."""

    scheme: Annotated[
        Literal["mid", "miq"], Option(help="Relevance minus redundancy, or divided by it.")
    ] = "mid"
    threshold: Annotated[
        float | None,
        Option(
            min=0,
            help="Cut features into three states, this many standard deviations from the mean. By "
            "default 1, unless the file holds at most five different whole numbers.",
        ),
    ] = None
    bins: Annotated[int | None, Option(min=2, help="Cut features into quantile bins instead.")] = (
        None
    )
    discrete: Annotated[bool, Option(help="The values are states already.")] = False
    missing: Annotated[
        Literal["skip", "state"],
        Option(help="In the ranking, missing values are left out, or are a state of their own."),
    ] = "skip"

    def parameters(self, matrix: "Matrix") -> dict[str, Any]:
        """These options as an estimator takes them."""
        from gpuomics.estimators.mrmr.estimator import automatic_threshold

        given = (self.threshold is not None) + (self.bins is not None) + self.discrete
        if given > 1:
            raise InputError("Give only one of --threshold, --bins and --discrete.")
        threshold = self.threshold if given else automatic_threshold(matrix)
        return {
            "scheme": self.scheme,
            "missing": self.missing,
            "threshold": threshold,
            "bins": self.bins,
        }


@analysis("Tell classes apart", ("ranking.tsv", "features.tsv", "model.npz"))
def mrmr(
    run: Run,
    data: Data,
    labels: OptionalLabels = None,
    *,
    label: Label = "class",
    exclude_class: ExcludeClass = None,
    top: Annotated[int, Option(min=1, help="The length of the ranking.")] = 50,
    ranking: Ranking,
    resamples: Annotated[
        int, Option(min=0, help="Bootstrap resamples, to see how often each feature is chosen.")
    ] = 0,
    group: Group = None,
) -> Result:
    """Rank features by relevance to the classes and by redundancy.

    Each step adds the feature that shares most information with the classes and least with the
    features chosen so far (Peng et al., 2005, doi:10.1109/TPAMI.2005.159).

    >>> import gpuomics as go
    >>> rna, protein, labels, _ = go.simulate_cohort(40, 150, n_subtypes=2)
    >>> len(go.mrmr(protein, labels["subtype"], top=10).tables["ranking"])
    10
    """
    from gpuomics.analyses.panel import mrmr as workflow
    from gpuomics.estimators.mrmr.estimator import MRMR

    matrix, classes, grouping = _read(run, data, labels, label, group, ranking.discrete)
    selector = MRMR(
        top,
        n_resamples=resamples,
        random_state=run.seed,
        **ranking.parameters(matrix),
        **run.compute,
    )
    return workflow.mrmr(selector, matrix, classes, grouping, exclude_class)


@analysis(
    "Tell classes apart",
    ("curve.tsv", "panel.tsv", "predictions.tsv", "model.npz"),
    applies=("PanelClassifier",),
)
def ifs(
    run: Run,
    data: Data,
    labels: OptionalLabels = None,
    *,
    label: Label = "class",
    exclude_class: ExcludeClass = None,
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
    ranking: Ranking,
    cost: Annotated[float, Option(help="The SVMs' C.")] = 1.0,
    parts: Annotated[int, Option(min=1, max=255, help="Dagging's disjoint parts.")] = 10,
    trees: Annotated[int, Option(min=1, help="Trees per forest.")] = 100,
) -> Result:
    """Choose a panel by incremental feature selection, and test it.

    Ever longer heads of the mRMR ranking are cross-validated in the training samples, and the
    chosen one is tested on samples that were set aside (Zhang et al., 2015,
    doi:10.1371/journal.pone.0123147).

    >>> import gpuomics as go
    >>> rna, protein, labels, _ = go.simulate_cohort(40, 150, n_subtypes=2)
    >>> result = go.ifs(protein, labels["subtype"], top=10, size=4, folds=3)
    >>> len(result.model.panel_)
    4
    """
    from gpuomics.analyses.panel import ifs as workflow
    from gpuomics.analyses.panel.estimator import CLASSIFIERS, PanelClassifier

    if target_mcc is not None and rule != "reach":
        raise InputError("--target-mcc needs --rule reach.")
    matrix, classes, grouping = _read(run, data, labels, label, group, ranking.discrete)
    parameters = ranking.parameters(matrix)
    candidates = [
        PanelClassifier(
            name,
            max_features=top,
            step=step,
            rule=rule,
            target_mcc=0.9 if target_mcc is None else target_mcc,
            n_features=size,
            n_folds=folds,
            C=cost,
            n_parts=parts,
            n_estimators=trees,
            random_state=run.seed,
            **parameters,
            **run.compute,
        )
        for name in (CLASSIFIERS if classifier == "all" else [classifier])
    ]
    return workflow.ifs(candidates, matrix, classes, test_share, grouping, exclude_class)


def _read(
    run: Run, data: Source, labels: Source | None, label: str, group: str | None, discrete: bool
) -> tuple["Matrix", "pd.Series", "Grouping"]:
    from gpuomics.io.matrix.class_first import read_class_first
    from gpuomics.preparation.patients import read_grouping
    from gpuomics.tables.labels import unknown_as_missing

    if labels is None:
        grouping = read_grouping(run.reader, None, group)
        for option in READING_OPTIONS:
            if getattr(run, option):
                raise InputError(
                    f"--{option.replace('_', '-')} needs --labels. A file with the class "
                    "first is read as it is."
                )
        matrix, classes = read_class_first(data, label)
        return matrix, unknown_as_missing(classes).dropna(), grouping
    # Labels come first, so that any that are rows of the matrix do not become features.
    classes = run.reader.label(labels, label)
    grouping = read_grouping(run.reader, labels, group, label)
    return run.reader.matrix(data, "any" if discrete else "log"), classes, grouping
