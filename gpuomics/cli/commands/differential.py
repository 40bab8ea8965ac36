"""`gpuomics differential`, and the options that `gpuomics subtype` shares with it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.stats.prefilter import Evidence
    from gpuomics.workflows.result import Result

Data = Annotated[Path, Option(help="Proteins x samples, on a log2 scale.")]
Labels = Annotated[Path, Option(help="A table with a row per sample.")]
Label = Annotated[str, Option(metavar="COLUMN", help="The labels' column of classes.")]
Counts = Annotated[Path | None, Option(help="PSM counts per protein: use DEqMS, not limma.")]
CountColumn = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The counts' column. A pattern ('set*') takes the minimum."),
]
Covariates = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN",
        help="Adjust the tests for a batch or patient. Whole numbers are levels. May be repeated.",
    ),
]
NumericCovariates = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Adjust the tests for a quantity, such as age. May be repeated."),
]
MaxQ = Annotated[
    float, Option("--fdr", "--max-q", min=0, max=1, help="A protein passes below this adjusted p.")
]
MinFoldChange = Annotated[float, Option(min=0, help="And beyond this log2 fold change.")]


def register(app: Typer) -> None:
    add_analysis(app, differential, writes=("tests.tsv", "features.tsv"), without=("seed",))


def differential(
    shared: Shared,
    data: Data,
    labels: Labels,
    label: Label,
    counts: Counts = None,
    count_column: CountColumn = None,
    covariate: Covariates = None,
    numeric_covariate: NumericCovariates = None,
    max_q: MaxQ = 0.01,
    min_fold_change: MinFoldChange = 0.5,
    top: Annotated[int, Option(min=1, help="Proteins selected each way, per comparison.")] = 100,
) -> "Result":
    """Test each protein between every two classes, with limma or DEqMS."""
    from gpuomics.stats.prefilter import Prefilter
    from gpuomics.workflows.subtype import differential as workflow

    classes = shared.read_label(labels, label)
    evidence = read_evidence(shared, labels, counts, count_column, covariate, numeric_covariate)
    rule = Prefilter(max_q, min_fold_change, top)
    return workflow.differential(
        shared.read(data, "log"), classes, evidence, rule, **shared.compute
    )


def read_evidence(
    shared: Shared,
    labels: Path,
    counts: Path | None,
    count_column: str | None,
    factors: list[str] | None,
    quantities: list[str] | None,
) -> "Evidence":
    """Numbered batches are levels, since a slope across them would adjust for nothing."""
    from gpuomics.io.named_rows import read_counts
    from gpuomics.stats.covariates import is_numeric
    from gpuomics.stats.prefilter import Evidence

    if count_column is not None and counts is None:
        raise InputError("--count-column needs --counts.")
    covariates = []
    for name in factors or []:
        values = shared.read_label(labels, name)
        fractional = is_numeric(values) and (values.astype(float) % 1 != 0).any()
        covariates.append(values if fractional else values.astype("category"))
    for name in quantities or []:
        covariates.append(shared.read_label(labels, name))
        if not is_numeric(covariates[-1]):
            raise InputError(f"In {labels}, {name!r} is not all numbers. Use --covariate for it.")
    counted = read_counts(counts, count_column, shared.feature_names) if counts else None
    return Evidence(covariates, counted)
