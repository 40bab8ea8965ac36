"""`Matrix`, the labelled table that the package passes around."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.arrays import Array, namespace, on_device, to_host
from gpuomics.tables.duplicates import merge_duplicates
from gpuomics.tables.names import examples, positions, require_unique


@dataclass(frozen=True, eq=False)
class Matrix:
    """Samples x features in float64, NaN where missing. The values may be on a GPU."""

    values: Array
    samples: pd.Index
    features: pd.Index
    source: str  # what messages call it
    labelled: bool = True  # if not, its names are positions

    def take_samples(self, places: np.ndarray) -> "Matrix":
        """The samples at `places`."""
        return replace(self, values=self._take(places, axis=0), samples=self.samples[places])

    def take_features(self, places: np.ndarray) -> "Matrix":
        """The features at `places`."""
        return replace(self, values=self._take(places, axis=1), features=self.features[places])

    def with_features(self, names: pd.Index) -> "Matrix":
        """Exactly the features `names`; those that this matrix lacks are all NaN.

        The values may be shared with this matrix.
        """
        xp = namespace(self.values)
        if names.equals(self.features):  # laid out as below, since that decides the order of sums
            return replace(self, values=xp.ascontiguousarray(self.values), features=names)
        places = positions(names, self.features)
        values = self._take(np.maximum(places, 0), 1)
        if (places < 0).any():
            values = xp.where(xp.asarray(places >= 0), values, np.nan)
        return replace(self, values=values, features=names)

    def observed(self, axis: int = 0) -> np.ndarray:
        """How many values each feature (or, with `axis=1`, each sample) has."""
        return to_host((~namespace(self.values).isnan(self.values)).sum(axis=axis))

    def frame(self) -> pd.DataFrame:
        """As a pandas table on the host."""
        return pd.DataFrame(to_host(self.values), self.samples, self.features, copy=False)

    def _take(self, places: np.ndarray, axis: int) -> Array:
        return self.values.take(namespace(self.values).asarray(places), axis=axis)


def as_matrix(data: Any, source: str) -> Matrix:
    """A pandas or cuDF table or series, an AnnData, or an array. GPU data stays on the GPU."""
    if isinstance(data, Matrix):
        return data
    if hasattr(data, "obs_names"):
        data = data.to_df()
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    labelled = hasattr(data, "columns") and hasattr(data, "index")
    values = numbers_of(data, source)
    if values.ndim != 2:
        raise InputError(
            f"{source} must be a table of samples x features, but has {values.ndim} dimension(s). "
            "Reshape your data."
        )
    if labelled:
        matrix = Matrix(values, row_names(data), data.columns, source)
        if isinstance(matrix.features, pd.MultiIndex):
            matrix = _by_first_level(matrix)
        require_unique(matrix.features, "feature", source)
    else:
        matrix = Matrix(
            values, pd.RangeIndex(len(values)), pd.RangeIndex(values.shape[1]), source, False
        )
    refuse_infinities(matrix)
    return matrix


def _by_first_level(matrix: Matrix) -> Matrix:
    """The cptac package labels a column with its gene and then its accession."""
    genes = matrix.features.get_level_values(0)
    if not genes.has_duplicates:
        return replace(matrix, features=genes)
    labels = list(map(str, matrix.features))
    values, places = merge_duplicates(to_host(matrix.values), genes, "most-complete", labels)
    warnings.warn(
        f"{matrix.source} has several columns for {examples(genes[genes.duplicated()].unique())}. "
        f"The most complete of each is used, and {len(genes) - len(places):,} are left out.",
        stacklevel=5,
    )
    return replace(matrix, values=values, features=genes[places])


def row_names(table: Any) -> pd.Index:
    """The index of a pandas or cuDF table."""
    index = table.index
    return pd.Index(index.to_pandas() if hasattr(index, "to_pandas") else index)


def refuse_infinities(matrix: Matrix) -> None:
    """They would surface far from their origin."""
    fix = "If they are logarithms of zero, mark them as missing or add a pseudocount."
    refuse_cells(matrix, namespace(matrix.values).isinf(matrix.values), "infinite (inf)", fix)


def refuse_cells(matrix: Matrix, bad: Array, what: str, fix: str) -> None:
    """If any cell is `bad`, raise an error that points to the first."""
    if bool(bad.any()):
        rows, columns = np.nonzero(to_host(bad))
        raise InputError(
            f"{matrix.source} has {len(rows)} {what} value(s), the first for feature "
            f"'{matrix.features[columns[0]]}' in sample '{matrix.samples[rows[0]]}'. {fix}"
        )


def numbers_of(data: Any, source: str) -> Array:
    """The values of a table or array in float64, on the device that holds them."""
    if hasattr(data, "to_cupy"):
        return data.astype(np.float64).to_cupy(na_value=np.nan)
    if on_device(data):
        return data.astype(np.float64, copy=False)
    if isinstance(data, pd.DataFrame):
        try:
            plain = set(data.dtypes) == {np.dtype(np.float64)}  # which needs no copy
            data = data.to_numpy() if plain else data.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"{source} must hold only numbers ({error}).") from error
    if type(data) is np.ndarray and data.dtype == np.float64 and data.ndim and data.size:
        return data  # scikit-learn's check would take as long as a small fit
    from sklearn.utils import check_array

    return check_array(
        data, dtype=np.float64, ensure_all_finite=False, ensure_2d=False, allow_nd=True
    )
