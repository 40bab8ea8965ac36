"""`gpuomics modules`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option, Typer

from gpuomics.cli.gene_options import (
    OF_MATRICES,
    Above,
    Absolute,
    Background,
    Below,
    Bottom,
    Fdr,
    GeneColumn,
    Genes,
    GeneSets,
    IdMap,
    MaxSize,
    MinSize,
    Sheet,
    Table,
    Where,
    chosen_genes,
    read_collections,
)
from gpuomics.cli.options import Shared, add_analysis

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result

DRIVER_COLUMN, DRIVERS = "permutation", 500


def register(app: Typer) -> None:
    writes = ("modules.tsv", "members.tsv", "edges.tsv")
    add_analysis(app, modules, writes, computes=False, without=OF_MATRICES)


def modules(
    shared: Shared,
    network: Annotated[Path, Option(help="An edge list: two genes and perhaps a weight.")],
    table: Table = None,
    sheet: Sheet = None,
    column: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help=f"The table's column that selects; by default {DRIVER_COLUMN}."
        ),
    ] = None,
    top: Annotated[
        int | None, Option(min=1, help=f"Select the highest values; without a rule, {DRIVERS}.")
    ] = None,
    bottom: Bottom = None,
    above: Above = None,
    below: Below = None,
    absolute: Absolute = False,
    where: Where = None,
    gene_column: GeneColumn = None,
    genes: Genes = None,
    background: Background = None,
    id_map: IdMap = None,
    min_weight: Annotated[float | None, Option(help="Leave out lighter edges.")] = None,
    neighbours: Annotated[
        int, Option(min=0, help="Add this many other genes with most links to the selected.")
    ] = 0,
    method: Annotated[
        Literal["leiden", "greedy", "girvan-newman"], Option(help="How communities are found.")
    ] = "leiden",
    resolution: Annotated[float, Option(min=0, help="Leiden's: higher gives smaller ones.")] = 1.0,
    min_module: Annotated[int, Option(min=2, help="The fewest genes of a module.")] = 5,
    gene_sets: GeneSets = None,
    min_size: MinSize = 5,
    max_size: MaxSize = 500,
    fdr: Fdr = 0.05,
) -> "Result":
    """Split driver genes into modules of a functional network, and enrich and draw each."""
    from gpuomics.io.gene_sets import read_edges
    from gpuomics.workflows import modules as workflow
    from gpuomics.workflows.set_collections import Limits

    rule: dict[str, Any] = {"top": top, "bottom": bottom, "above": above, "below": below}
    if table and all(value is None for value in rule.values()):
        rule["top"] = DRIVERS
    rule |= {"column": column or (DRIVER_COLUMN if table else None), "gene_column": gene_column}
    return workflow.modules(
        chosen_genes(table, sheet, genes, background, id_map, where, absolute, rule),
        read_edges(network),
        read_collections(gene_sets or []),
        Limits(min_size, max_size, fdr),
        method=method,
        resolution=resolution,
        min_weight=min_weight,
        min_module=min_module,
        neighbours=neighbours,
        random_state=shared.seed,
    )
