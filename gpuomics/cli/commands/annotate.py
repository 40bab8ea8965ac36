"""`gpuomics annotate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.downstream.annotate import GeneSets
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    writes = ("annotations.tsv", "cdrps.tsv")
    add_analysis(app, annotate, writes, computes=False, without=("seed",))


def annotate(
    shared: Shared,
    data: Annotated[Path, Option(help="Proteins x samples.")],
    cancer_genes: Annotated[
        list[Path],
        Option(help="Cancer genes, one a line, or cancer pathways as GMT. May be repeated."),
    ],
    annotation: Annotated[
        list[Path] | None,
        Option(help="A further list or GMT, such as kinases or drug targets. May be repeated."),
    ] = None,
    table: Annotated[
        list[tuple[Path, str]] | None,
        Option(
            metavar="FILE COLUMN",
            help="A column of a table with a row per gene, such as localisation. May be repeated.",
        ),
    ] = None,
) -> "Result":
    """Mark the cancer- and driver-related proteins, and annotate them from gene lists."""
    from gpuomics.io.named_rows import read_groups
    from gpuomics.workflows.downstream import annotate as workflow

    cancer = [_read_sets(shared, path) for path in cancer_genes]
    functions = [_read_sets(shared, path) for path in annotation or []]
    functions += [
        (column, read_groups(path, column, shared.feature_names)) for path, column in table or []
    ]
    names = [name for name, _ in cancer + functions]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two lists would both give a column {name!r}. Rename one of the files.")
    return workflow.annotate(shared.read(data), dict(cancer), dict(functions))


def _read_sets(shared: Shared, path: Path) -> tuple[str, "GeneSets"]:
    from gpuomics.io.gene_sets import is_gmt, read_gene_sets

    name = Path(path.name.removesuffix(".gz")).stem
    return name, read_gene_sets(path, shared.feature_names) if is_gmt(path) else {
        "": shared.read_names(path)
    }
