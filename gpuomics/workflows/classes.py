"""Whether a column of labels holds classes at all."""

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.names import examples

MOST_NUMBERED_CLASSES = 10


def refuse_continuous(labels: pd.Series) -> None:
    """Refuse measurements and identifiers, whose every value would become a class."""
    classes = np.sort(labels.unique())
    if len(classes) <= 2:
        return
    numbers = np.sort(pd.to_numeric(classes, errors="coerce"))
    counted = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    measurements = np.isfinite(numbers).all() and not counted
    if 2 * len(classes) > len(labels) or (measurements and len(classes) > MOST_NUMBERED_CLASSES):
        raise InputError(
            f"{labels.name!r} looks continuous, or like an identifier: it has {len(classes)} "
            f"different values in {len(labels)} samples ({examples(classes)}). Cut it into a few "
            "named classes, or choose another column."
        )
