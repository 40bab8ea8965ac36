"""Pooling cohorts on a common scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.arrays import namespace
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import as_text, examples, require_unique
from gpuomics.tables.scale import fill_with_mean, z_scores

LEAST_COHORT = 5
LEAST_VALUES = 2
"""A protein with fewer values has no scale, and nothing to learn from."""


class Cohort(NamedTuple):
    """RNA and protein of the same samples."""

    rna: Matrix
    protein: Matrix


def well_measured(rna: Matrix) -> np.ndarray:
    """Which transcripts may serve as features: those with values in at least half the samples."""
    return np.asarray(2 * rna.observed() >= len(rna.samples))


def pool(main: Cohort, others: Sequence[Cohort]) -> Cohort:
    """Append `others`, each z-scored on its own, to `main`, which is z-scored already.

    What is kept are the transcripts and proteins of `main` that some other cohort has too. A
    transcript that a cohort lacks stands at that cohort's mean.
    """
    _refuse_shared_samples([main, *others])
    parts = [main]
    shared_features = np.zeros(len(main.rna.features), bool)
    shared_targets = np.zeros(len(main.protein.features), bool)
    for rna, protein in others:
        if len(rna.samples) < LEAST_COHORT:
            raise InputError(
                f"{rna.source} and {protein.source} share {len(rna.samples)} sample(s). A cohort "
                f"needs {LEAST_COHORT} to be put on a common scale."
            )
        aligned = rna.with_features(main.rna.features)
        usable = well_measured(aligned)
        if not usable.any():
            raise InputError(
                f"{rna.source} shares no transcript with {main.rna.source}. It has "
                f"{examples(rna.features)}; the other has {examples(main.rna.features)}."
            )
        protein = protein.with_features(main.protein.features)
        shared_features |= usable
        shared_targets |= protein.observed() >= LEAST_VALUES
        parts.append(Cohort(fill_with_mean(z_scores(aligned)), z_scores(protein)))
    return Cohort(
        _stack([part.rna for part in parts]).take_features(np.flatnonzero(shared_features)),
        _stack([part.protein for part in parts]).take_features(np.flatnonzero(shared_targets)),
    )


def _stack(matrices: list[Matrix]) -> Matrix:
    xp = namespace(*(matrix.values for matrix in matrices))
    values = xp.concatenate([xp.asarray(matrix.values) for matrix in matrices])
    samples = pd.Index([sample for matrix in matrices for sample in matrix.samples])
    return Matrix(values, samples, matrices[0].features, "the pooled cohorts")


def _refuse_shared_samples(cohorts: Sequence[Cohort]) -> None:
    """A held-out sample would be trained on through its copy."""
    for later, (rna, _) in enumerate(cohorts):
        require_unique(rna.samples, "sample", rna.source)
        for earlier in cohorts[:later]:
            both = as_text(rna.samples).intersection(as_text(earlier.rna.samples))
            if len(both):
                raise InputError(
                    f"{len(both)} sample(s) are in two cohorts, {earlier.rna.source} and "
                    f"{rna.source}: {examples(both)}. Remove them from one or, if they are "
                    "different samples, rename them."
                )
