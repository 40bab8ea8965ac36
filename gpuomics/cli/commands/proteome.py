"""`gpuomics proteome`."""

from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer

from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from gpuomics.workflows.result import Result


class Model(StrEnum):
    stack = auto()
    ridge = auto()
    paper = auto()
    forest = auto()
    rna = auto()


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
        Model, Option(help="stack is the most accurate; ridge is nearly so, and far quicker.")
    ] = Model.stack,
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
        str,
        Option(
            metavar="all|matched|N",
            help="Transcripts to learn from: all, those named like a protein, or the N highest.",
        ),
    ] = "all",
    feature_list: Annotated[
        Path | None, Option(help="Learn only from these transcripts, one name a line.")
    ] = None,
    complexes: Annotated[
        Path | None, Option(help="A GMT file of complexes, whose members the stack lets borrow.")
    ] = None,
    engine: Annotated[
        Literal["batched", "library"],
        Option(
            help="library fits one forest at a time with cuML or scikit-learn, as a cross-check."
        ),
    ] = "batched",
    importance: Annotated[
        bool, Option("--importance", help="Rank the transcripts that the forests rely on.")
    ] = False,
    weight_grid: Annotated[
        bool, Option("--weight-grid", help="Score every fixed blend of the model's terms.")
    ] = False,
    learning_curve: Annotated[
        bool, Option("--learning-curve", help="Score the model with fewer training samples.")
    ] = False,
    compare: Annotated[
        list[Model] | None,
        Option(help="Another model to compare with, on the same folds. May be repeated."),
    ] = None,
    copy_number: Annotated[
        Path | None,
        Option(help="Genes x samples. Compares one forest across all proteins that sees it."),
    ] = None,
    sequences: Annotated[
        Path | None, Option(help="Proteins' FASTA, for amino-acid counts in that forest.")
    ] = None,
    classes: Annotated[
        tuple[Path, str] | None,
        Option(metavar="FILE COLUMN", help="Proteins' classes, for that forest."),
    ] = None,
) -> "Result":
    """Learn to predict each protein from RNA, and cross-validate that."""
    from gpuomics.io.gene_sets import read_gene_sets
    from gpuomics.models.cohorts import Cohort
    from gpuomics.models.proteome.estimator import ProteomePredictor
    from gpuomics.workflows.proteome import run as workflow
    from gpuomics.workflows.proteome.across import Annotations

    if (labels is None) != (group is None):
        raise InputError("--labels and --group go together: a file, and the column to group by.")
    if feature_list and features != "all":
        raise InputError("Give either --features or --feature-list.")
    chosen = int(features) if features.isdigit() else features
    predictor = ProteomePredictor(
        model.value,
        n_estimators=trees,
        features=shared.read_names(feature_list) if feature_list else chosen,
        engine=engine,
        random_state=shared.seed,
        **shared.compute,
    )
    pairs = [(rna, protein), *(cohort or [])]
    main, *others = (Cohort(*(shared.read(path, "log") for path in pair)) for pair in pairs)
    names = shared.read_names(targets) if targets else None
    groups = shared.read_label(labels, group) if labels and group else None
    annotations = Annotations(
        shared.read(copy_number) if copy_number else None,
        _sequences(sequences, shared.reader.feature_aliases(main.protein.features))
        if sequences
        else None,
        shared.reader.feature_column(*classes) if classes else None,
    )
    compared = [other.value for other in compare or []]
    analyses = workflow.Analyses(importance, weight_grid, learning_curve, compared, annotations)
    sets = read_gene_sets(complexes, shared.feature_names) if complexes else None
    return workflow.proteome(predictor, main, others, names, folds, groups, sets, analyses)


def _sequences(path: Path, proteins: dict[str, str]) -> "pd.Series":
    """The longest sequence of each protein. `proteins` are given by each of their names."""
    import pandas as pd

    from gpuomics.io.fasta import fasta_records, name_in_header

    records = sorted(fasta_records(path), key=lambda record: (len(record[1]), record[1]))
    named = ((name_in_header(header, proteins) or header, text) for header, text in records)
    return pd.Series({proteins.get(name, name): text for name, text in named})
