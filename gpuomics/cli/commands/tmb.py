"""`gpuomics tmb`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from gpuomics.cli.options import Reading, Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result

SKIPPABLE = ("filter", "depth", "cosmic", "germline", "dbsnp", "exac")
_LIST = "a VCF, or identifiers or CHROM:POS:REF:ALT, one a line."


def register(app: Typer) -> None:
    add_analysis(
        app,
        tmb,
        writes=("tmb.tsv", "variants.tsv"),
        computes=False,
        without=("seed", *(field.name for field in fields(Reading))),
    )


def tmb(
    shared: Shared,
    variants: Annotated[list[Path], Option(help="A MAF or VCF. May be repeated.")],
    megabases: Annotated[
        float | None, Option(help="The size of the coding territory that was sequenced.")
    ] = None,
    regions: Annotated[
        Path | None, Option(help="That territory as a BED file. Variants outside do not count.")
    ] = None,
    sample: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this tumour. May be repeated.")
    ] = None,
    depth: Annotated[int, Option(min=0, help="The read depth must exceed this.")] = 50,
    alt_depth: Annotated[int, Option(min=0, help="The variant's reads must exceed this.")] = 5,
    suppressors: Annotated[
        Path | None, Option(help="Tumour suppressors, one a line: their truncations do not count.")
    ] = None,
    cosmic: Annotated[Path | None, Option(help=f"Known somatic variants: {_LIST}")] = None,
    dbsnp: Annotated[Path | None, Option(help=f"Known germline variants: {_LIST}")] = None,
    germline: Annotated[Path | None, Option(help=f"Predicted germline variants: {_LIST}")] = None,
    skip: Annotated[
        list[str] | None,
        Option(metavar="FILTER", help=f"One of {', '.join(SKIPPABLE)}. May be repeated."),
    ] = None,
    assume_coding: Annotated[
        bool, Option("--assume-coding", help="Count variants of a file without annotations.")
    ] = False,
) -> "Result":
    """Count somatic mutations per megabase."""
    from gpuomics.io.variants import read_regions, read_variant_list, read_variants
    from gpuomics.workflows.downstream import tmb as workflow

    for name in set(skip or ()) - set(SKIPPABLE):
        raise InputError(f"--skip takes one of {', '.join(SKIPPABLE)}, not {name!r}.")
    files = {str(path): read_variants(path, sample or ()) for path in variants}
    for name in set(sample or ()).difference(*(file.samples for file in files.values())):
        raise InputError(f"The sample {name!r} is in none of the variant files.")
    lists = {"cosmic": cosmic, "dbsnp": dbsnp, "germline": germline}
    filters = workflow.Filters(
        depth,
        alt_depth,
        shared.read_names(suppressors) if suppressors else (),
        **{name: read_variant_list(path) for name, path in lists.items() if path},
        skipped=skip or (),
        assume_coding=assume_coding,
    )
    return workflow.tmb(files, filters, megabases, read_regions(regions) if regions else None)
