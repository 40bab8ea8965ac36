"""Tables with a row per gene, maps between identifiers, and the descriptions of gene sets."""

import pandas as pd

from gpuomics.io.annotations.gene_sets import is_gmt
from gpuomics.io.annotations.lists import read_name_map, read_names
from gpuomics.io.matrix.identifiers import without_total
from gpuomics.io.sources import InMemory, Source
from gpuomics.io.text.cells import MISSING, clean_name, is_numeral
from gpuomics.io.text.headings import heads_names
from gpuomics.io.text.numbers import with_points
from gpuomics.io.text.sheet import Lines, is_comment
from gpuomics.io.text.table import open_text, read_table


def read_gene_table(path: Source, sheet: str | None = None) -> pd.DataFrame:
    """Text cells, indexed by the first column. Decimal commas become points."""
    table = without_total(read_table(path, sheet))
    for place in range(1, table.shape[1]):
        if (pointed := with_points(table.iloc[:, place])) is not None:
            table.isetitem(place, pointed)
    return table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))


def read_genes(path: Source) -> list[str]:
    """A list of genes, or the first column of a table."""
    if isinstance(path, InMemory):
        return read_names(path)
    if path.suffix.lower() not in (".parquet", ".h5ad"):
        lines = Lines(path, among="\t,;")
        rows = [row.cells for row in lines.first_rows() if not is_comment(row.cells)]
        if len(rows) < 2 or lines.delimiter == ";" or not any(any(row[1:]) for row in rows):
            return read_names(path)
    table = read_gene_table(path)
    names = list(table.index.unique())
    if not heads_names(corner := str(table.index.name)) and any(map(is_numeral, table.columns)):
        names.insert(0, corner)  # genes and their scores, without a header
    return [name for name in names if name not in MISSING]


def read_id_map(path: Source) -> dict[str, set[str]]:
    """The genes in the second column, by the identifier in the first. A header is optional."""
    return {name: set(genes) for name, genes in read_name_map(path).items()}


def read_set_descriptions(path: Source) -> dict[str, str]:
    """The second cell of each line of a GMT file. Other files of sets have none."""
    if isinstance(path, InMemory) or not is_gmt(path):
        return {}
    with open_text(path) as text:
        rows = [list(map(clean_name, line.split("\t", 2)[:2])) for line in text if "\t" in line]
    return {name: description for name, description in reversed(rows) if description not in MISSING}
