"""Tables written as TSV. Arrow formats the numbers, several times faster than pandas."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpuomics.io.text.cells import FORMULA, guard

_BLOCK_CELLS = 2**19
_LEAST_WITH_EXPONENT = 1e10


def write_table(table: pd.DataFrame, path: Path) -> None:
    """TSV with the index first, `NA` for missing, and every digit of each number."""
    header = ["" if name is None else name for name in table.index.names] + list(table.columns)
    rows = _BLOCK_CELLS // len(header) + 1
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("\t".join(_texts(pd.Series(header, dtype=object)).to_pylist()) + "\n")
        for start in range(0, len(table), rows):
            lines = pc.binary_join_element_wise(*_parts(table.iloc[start : start + rows]), "\t")
            file.write("\n".join(lines.to_pylist()) + "\n")


def _parts(block: pd.DataFrame) -> Iterator[pa.Array]:
    """Each row's text for a column, or for a run of numeric columns of one type."""
    for level in range(block.index.nlevels):
        yield _texts(block.index.get_level_values(level))
    start = 0
    for dtype, run in groupby(block.dtypes):
        columns = block.iloc[:, start : start + len(list(run))]
        start += columns.shape[1]
        if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
            yield _numbers(columns.to_numpy())
        else:
            yield from (_texts(cells) for _, cells in columns.items())


def _numbers(values: np.ndarray) -> pa.Array:
    flat = values.ravel()
    cells = pa.array(flat, from_pandas=True).cast(pa.string())
    if flat.dtype.kind == "f":  # whole numbers keep their point, so as to read back as floats
        whole = (flat == np.floor(flat)) & (abs(flat) < _LEAST_WITH_EXPONENT)
        pointed = pc.binary_join_element_wise(cells.filter(whole), ".0", "")
        cells = pc.replace_with_mask(cells, whole, pointed)
    ends = np.arange(len(values) + 1) * values.shape[1]
    return pc.binary_join(pa.ListArray.from_arrays(ends, cells.fill_null("NA")), "\t")


def _texts(cells: pd.Index | pd.Series) -> pa.Array:
    if isinstance(cells.dtype, pd.StringDtype):
        texts = pc.replace_substring_regex(_strings(cells.array), f"^({FORMULA.pattern})", r"'\1")
    else:
        texts = _strings([None if pd.isna(c) is True else str(guard(c)) for c in cells.tolist()])
    special = pc.match_substring_regex(texts, r'[\t"\n\r]')
    doubled = pc.replace_substring(texts.filter(special), '"', '""')
    quoted = pc.binary_join_element_wise('"', doubled, '"', "")
    return pc.replace_with_mask(texts, special, quoted).fill_null("NA")


def _strings(cells: Any) -> pa.Array:
    return pa.table({"cells": cells})[0].cast(pa.string()).combine_chunks()
