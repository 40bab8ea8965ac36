"""`gpuomics coexpress`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from gpuomics.cli.options import Shared, add_analysis

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    add_analysis(app, coexpress, writes=("coexpression.parquet", "genes.tsv"))


def coexpress(
    shared: Shared,
    rna: Annotated[Path, Option(help="Transcripts x samples, as counts, TPM or logarithms.")],
    min_peak: Annotated[
        float, Option(min=0, help="A gene must exceed this abundance in some sample.")
    ] = 10.0,
    min_median: Annotated[
        float, Option(min=0, help="A panel gene's median abundance must exceed this.")
    ] = 1.0,
    quantile: Annotated[
        float,
        Option(
            min=0,
            max=1,
            help="Panel genes are above this quantile both in variation and in the spread of "
            "their correlations.",
        ),
    ] = 0.75,
    panel: Annotated[
        Path | None, Option(help="Use these panel genes instead, one name a line.")
    ] = None,
) -> "Result":
    """Build the co-expression matrix that `prioritize` needs, from any RNA matrix."""
    from gpuomics.workflows.prioritize import coexpress as workflow

    rules = workflow.PanelRules(min_peak, min_median, quantile)
    names = shared.read_names(panel) if panel else None
    return workflow.coexpress(shared.read(rna), rules, names, **shared.compute)
