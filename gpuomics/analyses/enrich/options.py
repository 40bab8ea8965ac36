"""The options that choose genes and gene sets, for `enrich` and `modules`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from gpuomics.errors import InputError
from gpuomics.interface.parameters import Option
from gpuomics.io.sources import Source, short_name

if TYPE_CHECKING:
    from gpuomics.analyses.enrich.gene_lists import GeneLists
    from gpuomics.analyses.enrich.set_collections import SetCollection

_Source = TypeVar("_Source", bound=Source)

Table = Annotated[
    Source | None, Option(help="A row per measured gene, such as scores.tsv or drivers.tsv.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="The sheet of --table, if not its workbook's first.")
]
Column = Annotated[
    str | None, Option(metavar="COLUMN", help="The table's column that selects or ranks genes.")
]
Top = Annotated[int | None, Option(min=1, help="Select this many with the highest values.")]
Bottom = Annotated[int | None, Option(min=1, help="Select this many with the lowest values.")]
Above = Annotated[float | None, Option(help="Select the values above this.")]
Below = Annotated[float | None, Option(help="Select the values below this.")]
Absolute = Annotated[bool, Option(help="Ignore the values' signs.")]
Where = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only these rows. May be repeated.")
]
GeneColumn = Annotated[
    str | None,
    Option(
        aliases=("gene_column",),
        metavar="COLUMN",
        help="The table's genes, if not in its first column.",
    ),
]
Genes = Annotated[Source | None, Option(help="A list of genes, instead of a table.")]
Background = Annotated[
    Source | None,
    Option(help="The measured genes: a list, or a table's first column. By default, --table's."),
]
IdMap = Annotated[Source | None, Option(help="Two columns: your identifiers, and their genes.")]
GeneSets = Annotated[list[Source] | None, Option(help="A GMT file. May be repeated.")]
MinSize = Annotated[int, Option(min=1, help="Skip sets with fewer measured genes.")]
MaxSize = Annotated[int, Option(min=1, help="Skip GMT sets with more measured genes.")]
Fdr = Annotated[float, Option(help="Sets with a lower q are called enriched.")]


def chosen_genes(
    table: Source | None,
    sheet: str | None,
    genes: Source | None,
    background: Source | None,
    id_map: Source | None,
    where: list[str] | None,
    absolute: bool,
    rule: dict[str, Any],
) -> "GeneLists":
    """From a table and a rule, or from a list and its background."""
    from gpuomics.analyses.enrich.gene_lists import Selection, given_list, select
    from gpuomics.io.annotations.gene_tables import read_gene_table, read_genes, read_id_map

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


def read_collections(paths: Sequence[Source]) -> list["SetCollection"]:
    """A collection per file."""
    from gpuomics.analyses.enrich.set_collections import SetCollection
    from gpuomics.io.annotations.gene_sets import read_gene_sets
    from gpuomics.io.annotations.gene_tables import read_set_descriptions

    return [
        SetCollection(name, read_gene_sets(path), read_set_descriptions(path))
        for name, path in by_file_name(paths).items()
    ]


def by_file_name(paths: Sequence[_Source]) -> dict[str, _Source]:
    """Without folder and suffix, unless two files would then share a name."""
    names = [short_name(path) for path in paths]
    return dict(
        zip(names if len(set(names)) == len(names) else map(str, paths), paths, strict=True)
    )
