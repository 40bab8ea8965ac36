"""`gpuomics peptides`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from gpuomics.cli.options import Reading, Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    writes = ("peptides.tsv", "samples.tsv", "outliers.tsv")
    add_analysis(
        app,
        peptides,
        writes,
        computes=False,
        without=("seed", *(field.name for field in fields(Reading))),
    )


def peptides(
    shared: Shared,
    data: Annotated[Path, Option(help="A row per novel peptide, with its ratios to the pool.")],
    labels: Annotated[Path | None, Option(help="A table with a row per sample, for --set.")] = None,
    set: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Each sample's TMT set. By default, from names (set01_127N)."
        ),
    ] = None,
    annotations: Annotated[
        list[Path] | None,
        Option(help="Peptides, and labels such as pseudogene or UTR5. May be repeated."),
    ] = None,
    threshold: Annotated[
        float, Option(min=1, help="An outlier exceeds this multiple of its set's median.")
    ] = 3.0,
    log2: Annotated[bool, Option("--log2", help="The ratios are log2 values.")] = False,
) -> "Result":
    """Filter novel peptides, find their outlying samples, and annotate them."""
    from gpuomics.io.peptides import read_annotations, read_peptides
    from gpuomics.workflows.downstream import peptides as workflow

    if (labels is None) != (set is None):
        raise InputError("--labels and --set go together: a file, and its column of TMT sets.")
    table = read_peptides(data, shared.read_label(labels, set) if labels and set else None)
    return workflow.peptides(table, threshold, log2, [*map(read_annotations, annotations or [])])
