"""The options that choose genes and gene sets, for `enrich` and `modules`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from gpuomics.errors import InputError
from gpuomics.interface.parameters import Option
from gpuomics.io.sources import InMemory, Source, short_name

if TYPE_CHECKING:
    from gpuomics.analyses.enrich.gene_lists import GeneLists
    from gpuomics.analyses.enrich.set_collections import SetCollection
    from gpuomics.io.reader import Reader

_Source = TypeVar("_Source", bound=Source)

Table = Annotated[
    Source | None, Option(help="A row per measured gene, such as scores.tsv or drivers.tsv.")
]
GeneSets = Annotated[list[Source] | None, Option(help="GMT, or a table of sets. May be repeated.")]


@dataclass(frozen=True)
class GeneChoice:
    """Genes from a table and a rule, or from a list and its background."""

    sheet: Annotated[
        str | None,
        Option(metavar="NAME", help="The sheet of --table, if not its workbook's first."),
    ] = None
    column: Annotated[
        str | None, Option(metavar="COLUMN", help="The table's column that selects or ranks genes.")
    ] = None
    top: Annotated[int | None, Option(min=1, help="Select this many with the highest values.")] = (
        None
    )
    bottom: Annotated[
        int | None, Option(min=1, help="Select this many with the lowest values.")
    ] = None
    above: Annotated[float | None, Option(help="Select the values above this.")] = None
    below: Annotated[float | None, Option(help="Select the values below this.")] = None
    absolute: Annotated[bool, Option(help="Ignore the values' signs.")] = False
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Use only these rows. May be repeated."),
    ] = None
    id_column: Annotated[
        str | None,
        Option(
            aliases=("gene_column",),
            metavar="COLUMN",
            help="The table's genes, if not in its first column.",
        ),
    ] = None
    genes: Annotated[Source | None, Option(help="A list of genes, instead of a table.")] = None
    background: Annotated[
        Source | None,
        Option(
            help="The measured genes: a list, or a table's first column. By default, --table's."
        ),
    ] = None
    id_map: Annotated[
        Source | None, Option(help="Two columns: your identifiers, and their genes.")
    ] = None

    def read(self, reader: "Reader", table: Source | None, **more: Any) -> "GeneLists":
        """Read the chosen genes. `more` holds further fields of a `Selection`."""
        from gpuomics.analyses.enrich.gene_lists import Selection, given_list, select
        from gpuomics.io.annotations.named_rows import RANK_COLUMN, read_gene_table

        names = read_id_map(reader, self.id_map) if self.id_map else None
        measured = reader.names(self.background) if self.background else None
        rule = {name: getattr(self, name) for name in ("column", "top", "bottom", "above", "below")}
        rule |= {"gene_column": self.id_column} | more
        if self.genes and not table:
            ruled = any(value is not None for value in rule.values())
            if ruled or self.sheet or self.where or self.absolute:
                raise InputError(
                    "Columns and rules apply to a --table. The list in --genes is taken whole, so "
                    "leave them out."
                )
            if measured is None:
                raise InputError(
                    "--genes needs --background: the genes that were measured, and so could have "
                    "been in the list."
                )
            return given_list(reader.names(self.genes), measured, names)
        if self.genes or not table:
            raise InputError("Give either --table and --column, or --genes and --background.")
        where = self.where or []
        conditions = dict(condition.partition("=")[::2] for condition in where)
        if len(conditions) < len(where) or not all("=" in text for text in where):
            raise InputError("Write --where as COLUMN=VALUE, once for each column.")
        rows = read_gene_table(table, self.sheet, self.id_column)
        is_series = isinstance(table, InMemory) and getattr(table.value, "ndim", None) == 1
        if list(rows.columns) == [RANK_COLUMN] and (".rnk" in table.name or not self.column):
            rule["column"] = RANK_COLUMN
        elif not self.column and is_series and len(rows.columns) == 1:
            rule["column"] = rows.columns[0]  # a Series of scores has no other column
        if self.id_column in rows.columns:
            rows[self.id_column] = reader.feature_names(rows[self.id_column])
        elif self.id_column in (None, rows.index.name) and rows.index.is_unique:
            # Rows such as P1 and P1;P2 stay apart, although they stand for one gene.
            rule["gene_column"] = "gene of the row"
            rows[rule["gene_column"]] = reader.feature_names(rows.index)
        selection = Selection(absolute=self.absolute, where=conditions, **rule)
        try:
            return select(rows, selection, names, measured)
        except InputError as error:
            raise type(error)(f"{table}: {error}") from error


@dataclass(frozen=True)
class Limits:
    """Which sets are tested, by their measured genes, and which are called enriched."""

    min_size: Annotated[int, Option(min=1, help="Skip sets with fewer measured genes.")] = 5
    max_size: Annotated[int, Option(min=1, help="Skip GMT sets with more measured genes.")] = 500
    fdr: Annotated[float, Option(help="Sets with a lower q are called enriched.")] = 0.05

    def __post_init__(self) -> None:
        if not 1 <= self.min_size <= self.max_size or not 0 < self.fdr <= 1:
            raise InputError(
                "--min-size must be from 1 to --max-size, and --fdr above 0 and at most 1."
            )


def read_id_map(reader: "Reader", path: Source) -> dict[str, set[str]]:
    """Read the genes of each identifier, under its name both as written and as cleaned."""
    from gpuomics.io.annotations.lists import read_name_map

    written = {name: set(genes) for name, genes in read_name_map(path).items()}
    return dict(zip(reader.feature_names(written), written.values(), strict=True)) | written


def read_collections(reader: "Reader", paths: Sequence[Source]) -> list["SetCollection"]:
    """Read one collection of gene sets from each file."""
    from gpuomics.analyses.enrich.set_collections import SetCollection
    from gpuomics.io.annotations.gene_sets import read_gene_sets, read_set_descriptions

    return [
        SetCollection(name, read_gene_sets(path, reader.feature_names), read_set_descriptions(path))
        for name, path in by_file_name(paths).items()
    ]


def by_file_name(paths: Sequence[_Source]) -> dict[str, _Source]:
    """Name each file without its folder and suffix, or in full if two would share a name."""
    names = [short_name(path) for path in paths]
    return dict(
        zip(names if len(set(names)) == len(names) else map(str, paths), paths, strict=True)
    )
