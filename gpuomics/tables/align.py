"""Join the samples of two tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples, positions, require_unique


class Joined(NamedTuple):
    """Two tables with the same samples in the same order, and the samples that were left out."""

    left: Matrix
    right: Matrix
    only_left: pd.Index
    only_right: pd.Index


def join_samples(left: Matrix, right: Matrix) -> Joined:
    """Join by name, in `left`'s order. Bare arrays go by position."""
    if not (left.labelled and right.labelled) or left.samples.equals(right.samples):
        if len(left.samples) != len(right.samples):
            raise InputError(
                f"{left.source} has {len(left.samples)} samples and {right.source} has "
                f"{len(right.samples)}. Without names on both, the numbers must be equal."
            )
        return Joined(left, right, left.samples[:0], right.samples[:0])
    for matrix in (left, right):
        require_unique(matrix.samples, "sample", matrix.source)
    places = positions(left.samples, right.samples)
    if (places < 0).all():
        raise InputError(
            f"{left.source} and {right.source} share no sample. The first has "
            f"{examples(left.samples)}; the second has {examples(right.samples)}. "
            "Check that both name samples alike, and that neither is transposed."
        )
    shared = np.flatnonzero(places >= 0)
    return Joined(
        left.take_samples(shared),
        right.take_samples(places[shared]),
        left.samples[places < 0],
        right.samples.delete(places[shared]),
    )
