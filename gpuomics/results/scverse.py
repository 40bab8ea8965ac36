"""A result as AnnData, for scanpy and its relatives."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import ResourceError
from gpuomics.results.folder import as_json
from gpuomics.tables.arrays import is_sparse, to_host
from gpuomics.tables.matrix import Matrix


def to_anndata(
    data: Matrix | None, tables: Mapping[str, pd.DataFrame], summary: dict[str, Any]
) -> Any:
    """See `Result.to_anndata`."""
    try:
        from anndata import AnnData
    except ImportError as error:
        raise ResourceError("This needs anndata: install the h5ad extra.") from error
    data = data or Matrix(np.empty((0, 0)), pd.Index([]), pd.Index([]), "")
    values = data.values if is_sparse(data.values) else to_host(data.values)
    axes = (_storable(pd.DataFrame(index=names)) for names in (data.samples, data.features))
    result = AnnData(values.copy(), *axes)
    samples, features = result.obs_names, result.var_names
    result.uns["summary"] = json.dumps(as_json(summary))
    for name, table in tables.items():
        table = _storable(table)
        if _within(table.columns, samples):  # as in files, samples may head the columns
            table = table.T
        if _within(table.index, samples) and _within(table.columns, features):
            result.layers[name] = table.reindex(index=samples, columns=features).to_numpy()
        elif _within(table.index, samples) and name != "dropped":
            result.obsm[name] = _storable(table.reindex(samples))
        elif _within(table.index, features) and name != "dropped":
            result.varm[name] = _storable(table.reindex(features))
        else:
            result.uns[name] = table
    return result


def _within(names: pd.Index, axis: pd.Index) -> bool:
    return len(names) > 0 and names.is_unique and bool(names.isin(axis).all())


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """With names and text in the plain types that every release of anndata can write."""
    index, columns = (axis.astype(str).astype(object) for axis in table.axes)
    table = table.set_axis(index).set_axis(columns, axis=1)
    for name in table.columns[[dtype.kind == "O" for dtype in table.dtypes]]:
        codes, texts = pd.factorize(table[name].map(str, na_action="ignore"), sort=True)
        table[name] = pd.Categorical.from_codes(codes, pd.Index(list(texts), object))
    return table
