"""`gpuomics enrich` and `gpuomics modules`."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option, Typer

from gpuomics.cli.options import Reading, Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.gene_lists import GeneLists
    from gpuomics.workflows.result import Result
    from gpuomics.workflows.set_collections import SetCollection

DRIVER_COLUMN, DRIVERS = "permutation", 500

Table = Annotated[
    Path | None, Option(help="A row per measured gene, such as scores.tsv or drivers.tsv.")
]
Sheet = Annotated[str | None, Option(help="The sheet of --table, if not its workbook's first.")]
Column = Annotated[str | None, Option(help="The table's column that selects or ranks genes.")]
Top = Annotated[int | None, Option(min=1, help="Select this many with the highest values.")]
Bottom = Annotated[int | None, Option(min=1, help="Select this many with the lowest values.")]
Above = Annotated[float | None, Option(help="Select the values above this.")]
Below = Annotated[float | None, Option(help="Select the values below this.")]
Absolute = Annotated[bool, Option("--absolute", help="Ignore the values' signs.")]
Where = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only these rows. May be repeated.")
]
GeneColumn = Annotated[str | None, Option(help="The table's genes, if not in its first column.")]
Genes = Annotated[Path | None, Option(help="A list of genes, instead of a table.")]
Background = Annotated[
    Path | None,
    Option(help="The measured genes: a list, or a table's first column. By default, --table's."),
]
IdMap = Annotated[Path | None, Option(help="Two columns: your identifiers, and their genes.")]
GeneSets = Annotated[list[Path] | None, Option(help="A GMT file. May be repeated.")]
MinSize = Annotated[int, Option(min=1, help="Skip sets with fewer measured genes.")]
MaxSize = Annotated[int, Option(min=1, help="Skip GMT sets with more measured genes.")]
Fdr = Annotated[float, Option(help="Sets with a lower q are called enriched.")]


def register(app: Typer) -> None:
    of_matrices = tuple(field.name for field in fields(Reading))
    add_analysis(app, enrich, ("enrichment.tsv",), computes=False, without=of_matrices)
    writes = ("modules.tsv", "members.tsv", "edges.tsv")
    add_analysis(app, modules, writes, computes=False, without=of_matrices)


def enrich(
    shared: Shared,
    table: Table = None,
    sheet: Sheet = None,
    column: Column = None,
    top: Top = None,
    bottom: Bottom = None,
    above: Above = None,
    below: Below = None,
    quantiles: Annotated[
        int | None, Option(min=2, help="Make this many lists of equal size; 4 for quartiles.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Make a list for each value of this column.")
    ] = None,
    sign: Annotated[
        str | None, Option(metavar="COLUMN", help="Split each list by the sign of this column.")
    ] = None,
    minus: Annotated[
        str | None, Option(metavar="COLUMN", help="Subtract this column from --column.")
    ] = None,
    absolute: Absolute = False,
    where: Where = None,
    gene_column: GeneColumn = None,
    genes: Genes = None,
    background: Background = None,
    id_map: IdMap = None,
    gene_sets: GeneSets = None,
    min_size: MinSize = 5,
    max_size: MaxSize = 500,
    fdr: Fdr = 0.05,
    permutations: Annotated[int, Option(min=100, help="GSEA's random sets of each size.")] = 1000,
    centre: Annotated[
        Literal["auto", "median", "none"],
        Option(help="What GSEA subtracts. auto: the median, if over 80% of values share a sign."),
    ] = "auto",
    threads: Annotated[int | None, Option(min=1, help="For GSEA. By default, all cores.")] = None,
    motifs: Annotated[
        list[Path] | None, Option(help="Position weight matrices. May be repeated.")
    ] = None,
    utrs: Annotated[
        list[Path] | None, Option(help="A FASTA file to scan for --motifs. May be repeated.")
    ] = None,
    utr_map: Annotated[
        Path | None, Option(help="Two columns: the FASTA's transcripts, and their genes.")
    ] = None,
    motif_threshold: Annotated[
        float, Option(help="A target scores above this share of the motif's maximum.")
    ] = 0.9,
    motif_score: Annotated[
        Literal["log-odds", "probability"], Option(help="What is summed over a motif's positions.")
    ] = "log-odds",
    length_bins: Annotated[
        int, Option(min=1, help="Compare genes within bins of UTR length; 1 ignores length.")
    ] = 20,
) -> "Result":
    """Test gene sets and motifs in selected genes or, without a rule, by preranked GSEA."""
    from gpuomics.io.fasta import fasta_records
    from gpuomics.io.gene_tables import read_id_map
    from gpuomics.io.motifs import read_motifs
    from gpuomics.workflows.enrich import enrich_lists, enrich_ranking
    from gpuomics.workflows.set_collections import Limits, MotifScan

    if bool(motifs) != bool(utrs) or (utr_map and not utrs):
        raise InputError("--motifs and --utrs go together, and --utr-map needs both.")
    if not gene_sets and not motifs:
        raise InputError("There is nothing to test. Give --gene-sets, or --motifs and --utrs.")
    limits = Limits(min_size, max_size, fdr)
    rule = {"top": top, "bottom": bottom, "above": above, "below": below, "quantiles": quantiles}
    columns = {"column": column, "by": by, "sign": sign, "minus": minus, "gene_column": gene_column}
    chosen = _genes(table, sheet, genes, background, id_map, where, absolute, rule | columns)
    collections = _collections(gene_sets or [])
    if any(len(members) == len(chosen.background) for members in chosen.lists.values()):
        raise InputError("A list is the whole background. That must hold all measured genes.")
    if not chosen.lists:
        if motifs:
            raise InputError("Motifs are tested in lists. Select genes, as with --top or --below.")
        return enrich_ranking(
            chosen,
            collections,
            limits,
            centre=centre,
            n_permutations=permutations,
            random_state=shared.seed,
            n_jobs=threads,
        )
    if motifs and utrs:
        scan = MotifScan(*read_motifs(motifs), motif_threshold, motif_score, length_bins)
        transcripts = read_id_map(utr_map) if utr_map else None
        collections += [
            scan.targets(name, fasta_records(path), chosen.background, chosen.dropped, transcripts)
            for name, path in _named(utrs).items()
        ]
    return enrich_lists(chosen, collections, limits)


def modules(
    shared: Shared,
    network: Annotated[Path, Option(help="An edge list: two genes and perhaps a weight.")],
    table: Table = None,
    sheet: Sheet = None,
    column: Annotated[
        str | None, Option(help=f"The table's column that selects; by default {DRIVER_COLUMN}.")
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
        _genes(table, sheet, genes, background, id_map, where, absolute, rule),
        read_edges(network),
        _collections(gene_sets or []),
        Limits(min_size, max_size, fdr),
        method=method,
        resolution=resolution,
        min_weight=min_weight,
        min_module=min_module,
        neighbours=neighbours,
        random_state=shared.seed,
    )


def _genes(
    table: Path | None,
    sheet: str | None,
    genes: Path | None,
    background: Path | None,
    id_map: Path | None,
    where: list[str] | None,
    absolute: bool,
    rule: dict[str, Any],
) -> "GeneLists":
    from gpuomics.io.gene_tables import read_gene_table, read_genes, read_id_map
    from gpuomics.workflows.gene_lists import Selection, given_list, select

    names = read_id_map(id_map) if id_map else None
    measured = read_genes(background) if background else None
    if genes and not table:
        if sheet or where or absolute or any(value is not None for value in rule.values()):
            raise InputError("Columns and rules apply to a --table. --genes is taken whole.")
        if measured is None:
            raise InputError(
                "--genes needs --background: the genes that were measured, and so could have "
                "been in the list."
            )
        return given_list(read_genes(genes), measured, names)
    if genes or not table:
        raise InputError("Give either --table and --column, or --genes and --background.")
    conditions = dict(condition.partition("=")[::2] for condition in where or [])
    if len(conditions) < len(where or []) or not all("=" in text for text in where or []):
        raise InputError("Write --where as COLUMN=VALUE, once for each column.")
    selection = Selection(absolute=absolute, where=conditions, **rule)
    rows = read_gene_table(table, sheet)
    try:
        return select(rows, selection, names, measured)
    except InputError as error:
        raise InputError(f"{table}: {error}") from error


def _collections(paths: Sequence[Path]) -> list["SetCollection"]:
    from gpuomics.io.gene_sets import read_gene_sets
    from gpuomics.io.gene_tables import read_set_descriptions
    from gpuomics.workflows.set_collections import SetCollection

    return [
        SetCollection(name, read_gene_sets(path), read_set_descriptions(path))
        for name, path in _named(paths).items()
    ]


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    names = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    return dict(
        zip(names if len(set(names)) == len(names) else map(str, paths), paths, strict=True)
    )
