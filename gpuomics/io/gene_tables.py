"""Tables with a row per gene, maps between identifiers, and the descriptions of gene sets."""

from itertools import islice
from pathlib import Path

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.annotations import read_names
from gpuomics.io.gene_sets import is_gmt
from gpuomics.io.text import MISSING, clean_name, open_text, read_table


def read_gene_table(path: Path) -> pd.DataFrame:
    """Text cells, indexed by the first column."""
    table = read_table(path)
    return table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))


def read_genes(path: Path) -> list[str]:
    """A list with a gene on each line, or the first column of a table with a header."""
    if path.suffix.lower() not in (".parquet", ".xlsx", ".xls"):
        with open_text(path) as text:
            lines = islice((line.strip() for line in text if not line.startswith("#")), 20)
            if not any(set(line) & {"\t", ","} for line in lines):
                return read_names(path)
    return [name for name in read_gene_table(path).index.unique() if name not in MISSING]


def read_id_map(path: Path) -> dict[str, set[str]]:
    """The genes in the second column, by the identifier in the first. A header is optional."""
    table = read_table(path)
    if table.shape[1] < 2:
        raise InputError(f"{path} needs two columns: an identifier, and its gene.")
    genes: dict[str, set[str]] = {}
    for name, gene in (table.columns[:2], *table.iloc[:, :2].to_numpy()):
        if name not in MISSING and gene not in MISSING:
            genes.setdefault(name, set()).add(gene)
    return genes


def read_set_descriptions(path: Path) -> dict[str, str]:
    """The second cell of each line of a GMT file. Other files of sets have none."""
    if not is_gmt(path):
        return {}
    with open_text(path) as text:
        rows = [list(map(clean_name, line.split("\t", 2)[:2])) for line in text if "\t" in line]
    return {name: description for name, description in reversed(rows) if description not in MISSING}
