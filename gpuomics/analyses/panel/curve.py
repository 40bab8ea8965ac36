"""The curve of cross-validated scores over panel sizes, and the choice of a size."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.stats.classification import accuracy, class_mcc, confusion_matrix, mcc

RULES = ("one-se", "best", "reach")


def confusions_by_fold(codes: np.ndarray, calls: np.ndarray, fold_of: np.ndarray) -> np.ndarray:
    """Folds x sizes x classes x classes, from the held-out calls, sizes x samples."""
    folds = (fold_of == fold for fold in range(fold_of.max() + 1))
    return np.array([confusion_matrix(codes[own], calls[:, own], codes.max() + 1) for own in folds])


class Curve(NamedTuple):
    """A row per size."""

    sizes: np.ndarray
    confusion: np.ndarray  # pooled over the folds
    error: np.ndarray  # the MCC's standard error

    @classmethod
    def of(cls, sizes: np.ndarray, confusions: np.ndarray) -> "Curve":
        """From `confusions_by_fold`.

        The error is a jackknife over folds, since a small fold has no MCC of its own.
        """
        pooled = confusions.sum(axis=0)
        return cls(
            sizes, pooled, mcc(pooled - confusions).std(axis=0) * np.sqrt(len(confusions) - 1)
        )

    def choose(self, rule: str, target: float) -> int:
        """Return the panel size that `rule` chooses, or the best if `target` is never reached."""
        scores = mcc(self.confusion)
        best = scores.argmax()
        enough = {"one-se": scores[best] - self.error[best], "best": np.inf, "reach": target}[rule]
        return int(self.sizes[np.argmax(scores >= min(enough, scores[best]))])

    def table(self, classes: np.ndarray) -> pd.DataFrame:
        """The scores by size."""
        columns = {
            "mcc": mcc(self.confusion),
            "standard_error": self.error,
            "accuracy": accuracy(self.confusion),
        }
        columns |= zip(
            (f"mcc_{name}" for name in classes), class_mcc(self.confusion).T, strict=True
        )
        return pd.DataFrame(columns, pd.Index(self.sizes, name="n_features"))
