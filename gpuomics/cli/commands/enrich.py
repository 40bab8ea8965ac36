"""`gpuomics enrich`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer

from gpuomics.cli.gene_options import (
    OF_MATRICES,
    Above,
    Absolute,
    Background,
    Below,
    Bottom,
    Column,
    Fdr,
    GeneColumn,
    Genes,
    GeneSets,
    IdMap,
    MaxSize,
    MinSize,
    Sheet,
    Table,
    Top,
    Where,
    by_file_name,
    chosen_genes,
    read_collections,
)
from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    add_analysis(app, enrich, ("enrichment.tsv",), without=OF_MATRICES)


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
    from gpuomics.engine import Stages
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
    chosen = chosen_genes(table, sheet, genes, background, id_map, where, absolute, rule | columns)
    collections = read_collections(gene_sets or [])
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
            n_jobs=shared.jobs,
        )
    if motifs and utrs:
        scan = MotifScan(
            *read_motifs(motifs), motif_threshold, motif_score, length_bins, **shared.compute
        )
        transcripts = read_id_map(utr_map) if utr_map else None
        stages = Stages([1] * len(utrs))
        for name, path in by_file_name(utrs).items():
            records = fasta_records(path)
            with stages.next(name):
                collections.append(
                    scan.targets(name, records, chosen.background, chosen.dropped, transcripts)
                )
    return enrich_lists(chosen, collections, limits)
