"""The curve of cross-validated scores over panel sizes, and the choice of a size."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.stats.classification import accuracy, class_mcc, confusion_matrix, mcc

RULES = ("one-se", "best", "reach")


class Curve(NamedTuple):
    """A row per size."""

    sizes: np.ndarray
    confusion: np.ndarray  # pooled over the folds
    error: np.ndarray  # the MCC's standard error

    @classmethod
    def of(
        cls, sizes: np.ndarray, codes: np.ndarray, calls: np.ndarray, fold_of: np.ndarray
    ) -> "Curve":
        """The error is a jackknife over folds: a small fold has no MCC of its own."""
        n_classes, n_folds = codes.max() + 1, fold_of.max() + 1
        pooled = confusion_matrix(codes, calls, n_classes)
        folds = (fold_of == fold for fold in range(n_folds))
        without = [
            mcc(pooled - confusion_matrix(codes[own], calls[:, own], n_classes)) for own in folds
        ]
        return cls(sizes, pooled, np.std(without, axis=0) * np.sqrt(n_folds - 1))

    def choose(self, rule: str, target: float) -> int:
        """A size. A `target` that is never reached gives the best."""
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
