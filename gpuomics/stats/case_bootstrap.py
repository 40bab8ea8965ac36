"""Bootstrap resamples of labelled samples, as rows of weights."""

from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.stats.patients import INDEPENDENT, find_patients
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import as_text, examples, name_keys, positions


class CaseBootstrap:
    """Draws samples, or whole groups, within each class, so that no resample loses a class.

    Groups that span several classes are drawn among themselves.
    """

    def __init__(self, samples: pd.Index, codes: np.ndarray, groups: Any, seed: int) -> None:
        self._unit, names = pd.factorize(as_text(samples if groups is None else groups), sort=True)
        span = pd.Series(codes).groupby(self._unit).agg(["min", "max"])
        stratum = np.where(span["min"] == span["max"], span["min"], -1)
        self._order = np.argsort(stratum, kind="stable")
        self._first = np.searchsorted(stratum[self._order], stratum, "left")
        self._end = np.searchsorted(stratum[self._order], stratum, "right")
        self._seed, self._units = seed, len(names)

    def weights(self, start: int, stop: int) -> np.ndarray:
        """How often each sample is drawn in the resamples from `start` to `stop`."""
        rows = []
        for key in name_keys(range(start, stop), self._seed, "resample"):
            drawn = self._order[np.random.default_rng(key).integers(self._first, self._end)]
            rows.append(np.bincount(drawn, minlength=self._units)[self._unit])
        return np.array(rows)


def groups_of(x: Matrix, groups: Any, classes: Any = None) -> np.ndarray | None:
    """An estimator's `groups`, in the order of `x`'s samples. A series is joined by name.

    Without `groups`, they are the patients that barcodes and near-duplicate profiles show. Likeness
    that the `classes` explain does not count. With "none", every sample stands alone.
    """
    if groups is None:
        effects = [] if classes is None else [np.asarray(classes).astype(str)]
        found = find_patients([x], effects, refuse_doubt=False).groups
        return None if found is None else found.to_numpy()
    if isinstance(groups, str) and groups == INDEPENDENT:
        return None
    groups = groups.to_pandas() if hasattr(groups, "to_pandas") else groups
    if isinstance(groups, pd.Series) and x.labelled and not groups.index.equals(x.samples):
        places = positions(x.samples, groups.index)
        groups = groups.iloc[places].where(places >= 0)
    values = np.asarray(groups)
    if values.shape != (len(x.samples),):
        raise InputError(f"groups needs one value for each of the {len(x.samples)} samples.")
    if pd.isna(values).any():
        raise InputError(f"These samples have no group: {examples(x.samples[pd.isna(values)])}.")
    return values
