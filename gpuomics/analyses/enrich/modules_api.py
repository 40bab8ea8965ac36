"""The public function `modules`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from gpuomics.analyses.enrich.options import (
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
from gpuomics.interface.declaration import analysis
from gpuomics.interface.parameters import Option
from gpuomics.interface.run import READING_OPTIONS, Run
from gpuomics.io.sources import Source

if TYPE_CHECKING:
    from gpuomics.results.result import Result

DRIVER_COLUMN, DRIVERS = "permutation", 500


@analysis(
    "Use the results",
    ("modules.tsv", "members.tsv", "edges.tsv"),
    computes=False,
    without=READING_OPTIONS,
)
def modules(
    run: Run,
    network: Annotated[Source, Option(help="An edge list: two genes and perhaps a weight.")],
    *,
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
    id_column: GeneColumn = None,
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
    """Split driver genes into modules of a functional network, and enrich and draw each.

    The network among the selected genes is split into communities, as in Li et al. (2019,
    doi:10.1186/s12915-019-0730-9), by default with the Leiden algorithm (Traag et al., 2019,
    doi:10.1038/s41598-019-41695-z).

    >>> import gpuomics as go
    >>> cohort = go.simulate(samples=40, genes=300, out="cohort")
    >>> truth = cohort.tables["truth"]
    >>> result = go.modules("cohort/network.tsv", table=truth, column="coupling", top=150)
    >>> len(result.tables["modules"]) > 1
    True
    """
    from gpuomics.analyses.enrich import modules as workflow
    from gpuomics.analyses.enrich.set_collections import Limits
    from gpuomics.io.annotations.gene_sets import read_edges

    rule: dict[str, Any] = {"top": top, "bottom": bottom, "above": above, "below": below}
    if table and all(value is None for value in rule.values()):
        rule["top"] = DRIVERS
    rule |= {"column": column or (DRIVER_COLUMN if table else None), "gene_column": id_column}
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
        random_state=run.seed,
    )
