"""The samples that a classifier or a test between classes can use."""

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.preparation.samples import with_labels
from gpuomics.results.result import Dropped
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples

MOST_NUMBERED_CLASSES = 10


def with_classes(
    data: Matrix, labels: pd.Series, dropped: Dropped, least: int = 1
) -> tuple[Matrix, pd.Series]:
    """The samples that have any value, and a class of at least `least` such samples."""
    data, labels = with_labels(data, labels, dropped)
    measured = data.observed(axis=1) > 0
    dropped.add("sample", data.samples[~measured], "all its values are missing")
    usable = (labels.map(labels[measured].value_counts()) >= least).to_numpy() & measured
    if measured.any() and not usable.any():
        raise InputError(
            f"No class of {labels.name!r} has {least} samples. Its values are {examples(labels)}."
        )
    refuse_continuous(labels[measured])
    reason = f"its class has fewer than {least} samples"
    dropped.add("sample", data.samples[measured & ~usable], reason)
    classes = np.sort(labels[usable].unique())
    if len(classes) < 2:
        raise InputError(
            f"The usable samples of {data.source} have {'only one' if len(classes) else 'no'} "
            f"class of {labels.name!r} ({examples(classes)}). Choose a column with at least two."
        )
    return data if usable.all() else data.take_samples(np.flatnonzero(usable)), labels[usable]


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
