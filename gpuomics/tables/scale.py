"""Z-scores per feature, learned from one table and applied to any."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.tables.arrays import namespace, to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import to_json


@dataclass(frozen=True, eq=False)
class Scale:
    """Each feature's mean and standard deviation over its observed values; NaN if it has none."""

    features: pd.Index
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix) -> "Scale":
        """Learn the scale of `matrix`. The order of its samples and features changes no bit."""
        xp = namespace(matrix.values)
        rows = xp.sort(xp.ascontiguousarray(matrix.values.T), axis=1)  # NaN goes last
        count = matrix.observed()
        count = np.where(count > 0, count, np.nan)
        above_lowest = rows - rows[:, :1]  # so that a constant's deviation is exactly zero
        shift = to_host(xp.nansum(above_lowest, axis=1)) / count
        squares = to_host(xp.nansum((above_lowest - xp.asarray(shift)[:, None]) ** 2, axis=1))
        return cls(matrix.features, to_host(rows[:, 0]) + shift, np.sqrt(squares / count))

    def standardise(self, matrix: Matrix) -> Matrix:
        """This scale's features of `matrix`, as z-scores. A constant feature's are zero."""
        matrix = matrix.with_features(self.features)
        xp = namespace(matrix.values)
        divisor = xp.asarray(np.where(self.deviation > 0, self.deviation, np.inf))
        return replace(matrix, values=(matrix.values - xp.asarray(self.mean)) / divisor)

    def restore(self, scores: np.ndarray) -> np.ndarray:
        """Z-scores (samples x features) in the features' own units."""
        return np.asarray(self.mean + self.deviation * scores)

    def state(self) -> dict[str, Any]:
        """For storage."""
        return {"features": to_json(self.features), "mean": self.mean, "deviation": self.deviation}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Scale":
        """The inverse of `state`."""
        return cls(pd.Index(state["features"]), state["mean"], state["deviation"])


def z_scores(matrix: Matrix) -> Matrix:
    """`matrix` standardised on its own scale."""
    return Scale.of(matrix).standardise(matrix)


def fill_with_mean(scores: Matrix) -> Matrix:
    """Z-scores with zero for those that are missing."""
    xp = namespace(scores.values)
    return replace(scores, values=xp.where(xp.isnan(scores.values), 0.0, scores.values))
