"""Cross-validation folds, drawn by seed and name."""

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.names import as_text, name_keys


def assign_folds(
    samples: pd.Index, n_folds: int, seed: int, groups: pd.Series | None = None
) -> np.ndarray:
    """Each sample's fold. Folds are as even as they can be while each group stays in one."""
    membership, names = pd.factorize(as_text(samples if groups is None else groups))
    if not 2 <= n_folds <= len(names):
        units = "samples" if groups is None else "groups"
        raise InputError(f"Cannot make {n_folds} fold(s) of {len(names)} {units}.")
    sizes = np.bincount(membership)
    fold_of_group, filled = np.empty(len(names), int), np.zeros(n_folds, int)
    for group in np.lexsort((name_keys(names, seed, "fold"), -sizes)):
        fold_of_group[group] = filled.argmin()
        filled[fold_of_group[group]] += sizes[group]
    return np.asarray(fold_of_group[membership])
