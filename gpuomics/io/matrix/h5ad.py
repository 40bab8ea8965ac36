"""AnnData files."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.settings import Loaded, Settings
from gpuomics.io.text.files import reading_as, require_few_cells
from gpuomics.io.text.headings import place_of
from gpuomics.io.text.table import cell_texts
from gpuomics.tables.arrays import is_sparse
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples
from gpuomics.tables.sparse import by_column


def read_h5ad(path: Path, settings: Settings) -> Loaded:
    """The file is opened without its values first, to refuse one that is too large."""
    with reading_as("h5ad", path):
        import anndata

        stored = anndata.read_h5ad(path, backed="r")
        try:
            sparse = "X" in stored.file and "indptr" in getattr(stored.file["X"], "keys", tuple)()
            require_few_cells(
                path, len(stored.file["X/data"]) if sparse else math.prod(stored.shape)
            )
            data = stored.to_memory()
        finally:
            stored.file.close()
        return from_anndata(data, path, settings)


def from_anndata(data: Any, path: object, settings: Settings) -> Loaded:
    """`X`, `raw`, or the layer that is the quantity. `path` is what messages call it."""
    layers = [name for name in data.layers if name]
    offered = ["X"] * (data.X is not None) + layers + ["raw"] * (data.raw is not None)
    quantity = settings.quantity or (offered[0] if len(offered) == 1 else "X")
    if quantity not in offered:
        raise InputError(
            f"{path} has no layer {quantity!r}, only {examples(offered, 9)}. Choose one with "
            "--per-file FILE quantity=NAME."
        )
    data = data.raw.to_adata() if quantity == "raw" and "raw" not in layers else data
    layer = quantity if quantity in layers else None
    values = data.layers[layer] if layer else data.X
    values = by_column(values) if is_sparse(values) else data.to_df(layer).to_numpy(np.float64)
    names = data.var_names
    if settings.id_column:
        names = data.var.iloc[:, place_of(settings.id_column, list(data.var.columns), path)]
    samples, features = (pd.Index(cell_texts(axis)) for axis in (data.obs_names, names))
    loaded = Loaded(Matrix(values, samples, features, str(path)), "h5ad", oriented=True)
    if len(offered) > 1:
        loaded.quantity = quantity
        loaded.notes.append(f"{quantity} was read; --quantity offers {', '.join(offered)}.")
    return loaded
