"""`gpuomics biomarker`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer

from gpuomics.cli.class_options import Case, Control, Group
from gpuomics.cli.options import Shared, add_analysis

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    add_analysis(
        app,
        biomarker,
        writes=("signature.tsv", "performance.tsv", "predictions.tsv", "genes.tsv", "model.npz"),
    )


def biomarker(
    shared: Shared,
    rna: Annotated[Path, Option(help="Transcripts x samples, on a log scale.")],
    protein: Annotated[Path, Option(help="Proteins x samples, on a log scale.")],
    labels: Annotated[Path, Option(help="A table with a row per sample.")],
    label: Annotated[str, Option(metavar="COLUMN", help="The column with the two classes.")],
    case: Case = None,
    control: Control = None,
    group: Group = None,
    folds: Annotated[
        int | None, Option(min=2, help="Cross-validation folds. By default, leave one out.")
    ] = None,
    layers: Annotated[
        Literal["integrative", "rna", "protein", "both"],
        Option(help="The variant to save and to headline. All four are scored."),
    ] = "integrative",
    genes: Annotated[
        int | None,
        Option(min=1, help="Signature size. By default, those with half the best gene's skill."),
    ] = None,
) -> "Result":
    """Tell two classes apart by RNA and its coupling to protein, and cross-validate that."""
    from gpuomics.models.biomarker.estimator import IntegrativeBiomarker
    from gpuomics.models.cohorts import Cohort
    from gpuomics.workflows.biomarker import run as workflow

    estimator = IntegrativeBiomarker(
        layers, n_genes=genes, random_state=shared.seed, **shared.compute
    )
    classes = shared.read_label(labels, label)
    groups = shared.read_label(labels, group) if group else None
    cohort = Cohort(shared.read(rna, "log"), shared.read(protein, "log"))
    return workflow.biomarker(estimator, cohort, classes, folds, groups, case, control)
