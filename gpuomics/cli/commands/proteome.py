"""`gpuomics proteome`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer

from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    add_analysis(app, proteome, writes=("scores.tsv", "predictions.tsv", "model.npz"))


def proteome(
    shared: Shared,
    rna: Annotated[Path, Option(help="Transcripts x samples, on a log scale.")],
    protein: Annotated[Path, Option(help="Proteins x samples, on a log scale.")],
    cohort: Annotated[
        list[tuple[Path, Path]] | None,
        Option(metavar="RNA PROTEIN", help="A further cohort to learn from. May be repeated."),
    ] = None,
    model: Annotated[
        Literal["paper", "forest", "rna"],
        Option(
            help="Own transcript and forests blended, the forests alone, or the transcript alone."
        ),
    ] = "paper",
    targets: Annotated[
        Path | None, Option(help="Fit only these proteins, one name a line.")
    ] = None,
    folds: Annotated[int, Option(min=0, help="Cross-validation folds; 0 skips it.")] = 5,
    labels: Annotated[
        Path | None, Option(help="A table with a row per sample, for --group.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Samples with the same value share a fold.")
    ] = None,
    trees: Annotated[int, Option(min=1, help="Trees per forest.")] = 100,
    features: Annotated[
        Literal["all", "matched"],
        Option(help="The forests' transcripts: all, or those named like a protein."),
    ] = "all",
    engine: Annotated[
        Literal["batched", "library"],
        Option(
            help="library fits one forest at a time with cuML or scikit-learn, as a cross-check."
        ),
    ] = "batched",
) -> "Result":
    """Learn to predict each protein from RNA, and cross-validate that."""
    from gpuomics.models.cohorts import Cohort
    from gpuomics.models.proteome import ProteomePredictor
    from gpuomics.workflows import proteome as workflow

    if (labels is None) != (group is None):
        raise InputError("--labels and --group go together: a file, and the column to group by.")
    predictor = ProteomePredictor(
        model,
        n_estimators=trees,
        features=features,
        engine=engine,
        random_state=shared.seed,
        **shared.compute,
    )
    pairs = [(rna, protein), *(cohort or [])]
    main, *others = (Cohort(*(shared.read(path, "log") for path in pair)) for pair in pairs)
    names = shared.read_names(targets) if targets else None
    groups = shared.read_label(labels, group) if labels and group else None
    return workflow.proteome(predictor, main, others, names, folds, groups)
