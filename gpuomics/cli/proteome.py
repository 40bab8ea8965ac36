"""`gpuomics proteome` and `gpuomics predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from gpuomics.cli.options import Shared
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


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
    from gpuomics.io.annotations import read_label, read_names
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
    main, *others = (Cohort(*map(shared.read, pair)) for pair in [(rna, protein), *(cohort or [])])
    names = read_names(targets) if targets else None
    groups = read_label(labels, group) if labels and group else None
    return workflow.proteome(predictor, main, others, names, folds, groups)


def predict(
    shared: Shared,
    model: Annotated[Path, Argument(help="A saved model, such as a run's model.npz.")],
    rna: Annotated[Path | None, Option(help="Transcripts x samples, for a proteome model.")] = None,
    data: Annotated[Path | None, Option(help="Features x samples, for any model.")] = None,
    rescale: Annotated[
        bool,
        Option(
            "--rescale", help="Standardise each gene within this cohort, if it is on another scale."
        ),
    ] = False,
    min_coverage: Annotated[
        float | None,
        Option(
            min=0, max=1, help="The share of the model's features that the file must have (0.7)."
        ),
    ] = None,
) -> "Result":
    """Apply a saved model to new samples."""
    from gpuomics.io.models import load
    from gpuomics.workflows import predict as workflow

    table = rna or data
    if table is None or (rna and data):
        raise InputError("Give the new samples with either --rna or --data.")
    fitted = load(model)
    given = {"rescale": rescale or None, "min_coverage": min_coverage}
    changes = {name: value for name, value in given.items() if value is not None}
    for name in changes.keys() - fitted.get_params().keys():
        raise InputError(f"--{name.replace('_', '-')} does not apply to a {type(fitted).__name__}.")
    return workflow.predict(fitted.set_params(**changes, **shared.compute), shared.read(table))
