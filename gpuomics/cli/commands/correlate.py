"""`gpuomics correlate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer

from gpuomics.cli.class_options import Case, Control, Group
from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    add_analysis(app, correlate, writes=("correlations.tsv",))


def correlate(
    shared: Shared,
    rna: Annotated[Path, Option(help="Genes x samples: RNA, or a first measurement.")],
    protein: Annotated[Path, Option(help="Genes x samples: protein, or a replicate.")],
    method: Annotated[Literal["spearman", "pearson"], Option(help="The correlation.")] = "spearman",
    labels: Annotated[Path | None, Option(help="A table with a row per sample.")] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="Compare two classes of this column.")
    ] = None,
    case: Case = None,
    control: Control = None,
    group: Group = None,
    covariate: Annotated[
        list[str] | None,
        Option(
            "--covariate",
            "--numeric-covariate",
            metavar="COLUMN",
            help="Remove its effect first. Numbers count as a quantity. May be repeated.",
        ),
    ] = None,
    factor: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="As --covariate, for numbered batches. May be repeated."),
    ] = None,
    counts: Annotated[
        Literal["rna", "protein", "both"] | None,
        Option(
            help="Which files hold counts, to be turned into log counts per million. By default, "
            "those that look like it."
        ),
    ] = None,
    resamples: Annotated[int, Option(min=2, help="Bootstrap resamples.")] = 1000,
    interval: Annotated[
        Literal["bca", "percentile"], Option(help="The kind of bootstrap interval.")
    ] = "bca",
    confidence: Annotated[float, Option(min=0, max=1, help="The intervals' level.")] = 0.95,
    permutations: Annotated[int, Option(min=2, help="For the shift between two classes.")] = 1000,
    fdr: Annotated[float, Option(min=0, max=1, help="Genes with a lower q are counted.")] = 0.05,
) -> "Result":
    """Correlate each gene's RNA and protein, with bootstrap intervals, and compare two classes."""
    from gpuomics.models.cohorts import Cohort
    from gpuomics.workflows.correlate import run as workflow

    if (labels is None) == bool(label or group or covariate or factor):
        raise InputError(
            "--labels names a file, and --label, --group, --covariate or --factor its column. "
            "Give both, or neither."
        )
    if label is None and (case is not None or control is not None):
        raise InputError("--case and --control are classes of a column. Name it with --label.")
    names = dict.fromkeys([*(covariate or []), *(factor or [])])
    columns = {
        name: shared.read_label(labels, name) for name in (label, group, *names) if labels and name
    }
    covariates = [
        columns[name].astype("category") if name in (factor or []) else columns[name]
        for name in names
    ]
    paths = {"rna": rna, "protein": protein}
    counted = [
        name for name, path in paths.items() if _is_counted(shared, path, counts in (name, "both"))
    ]
    # A batch multiplies raw values, so a linear fit would leave much of it in both layers.
    cohort = Cohort(
        *(
            shared.read(path, "log" if covariates and name not in counted else "any")
            for name, path in paths.items()
        )
    )
    options = workflow.Options(
        method,
        resamples,
        interval,
        confidence,
        permutations,
        fdr,
        "both" if len(counted) == 2 else next(iter(counted), None),
        case,
        control,
        shared.seed,
        shared.compute,
    )
    return workflow.correlate(
        cohort, options, columns.get(label or ""), columns.get(group or ""), covariates
    )


def _is_counted(shared: Shared, path: Path, declared: bool) -> bool:
    """Raw counts must be normalised, or sequencing depth passes for correlation."""
    from gpuomics.tables.logarithms import scale_of

    stated = shared.reader.settings_for(path).scale
    if declared and stated not in (None, "log"):
        raise InputError(f"--counts and --scale would both transform {path}. Give one of them.")
    if declared or stated:
        return declared
    loaded = shared.reader.parsed(path)
    found = scale_of(loaded.matrix, loaded.raw_scale) == "counts"
    if found:
        loaded.notes.append("It seems to hold raw counts; --scale log uses the values as given.")
    return found
