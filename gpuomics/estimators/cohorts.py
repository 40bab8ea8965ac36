"""Pooling cohorts on a common scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.align import match_samples
from gpuomics.tables.arrays import namespace
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples, require_unique
from gpuomics.tables.scale import fill_with_mean, z_scores

LEAST_COHORT = 5
LEAST_VALUES = 2
"""A protein with fewer values has no scale, and nothing to learn from."""


class Cohort(NamedTuple):
    """RNA and protein of the same samples."""

    rna: Matrix
    protein: Matrix

    def take_samples(self, places: np.ndarray) -> "Cohort":
        """The samples at `places`."""
        return Cohort(self.rna.take_samples(places), self.protein.take_samples(places))


def well_measured(rna: Matrix) -> np.ndarray:
    """Which transcripts may serve as features: those with values in at least half the samples."""
    return np.asarray(2 * rna.observed() >= len(rna.samples))


def on_common_scale(main: Cohort, others: Sequence[Cohort]) -> list[Cohort]:
    """`others` with the features of `main`, each z-scored on its own; NaN for what one lacks."""
    _refuse_shared_samples([main, *others] if others else [])
    scaled = []
    for cohort in others:
        if len(cohort.rna.samples) < LEAST_COHORT:
            raise InputError(
                f"{cohort.rna.source} and {cohort.protein.source} share {len(cohort.rna.samples)} "
                f"sample(s). A cohort needs {LEAST_COHORT} to be put on a common scale."
            )
        parts = [
            theirs.with_features(ours.features) for ours, theirs in zip(main, cohort, strict=True)
        ]
        for ours, theirs, part in zip(main, cohort, parts, strict=True):
            if part.observed().max() < LEAST_VALUES:
                raise InputError(
                    f"{theirs.source} shares no measured gene with {ours.source}. It has "
                    f"{examples(theirs.features)}; the other has {examples(ours.features)}."
                )
        scaled.append(Cohort(*map(z_scores, parts)))
    return scaled


def pool(main: Cohort, others: Sequence[Cohort]) -> Cohort:
    """Z-scored cohorts as one, with the features that some other cohort has besides `main`.

    A transcript that a cohort lacks stands at that cohort's mean.
    """
    features = np.any([well_measured(rna) for rna, _ in others], axis=0)
    targets = np.any([protein.observed() >= LEAST_VALUES for _, protein in others], axis=0)
    if not features.any():
        raise InputError("The other cohorts have none of the features in half their samples.")
    rna, protein = (_stack(list(layer)) for layer in zip(main, *others, strict=True))
    return Cohort(
        fill_with_mean(rna.take_features(np.flatnonzero(features))),
        protein.take_features(np.flatnonzero(targets)),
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
            both = rna.samples[match_samples(rna.samples, earlier.rna.samples).places >= 0]
            if len(both):
                raise InputError(
                    f"{len(both)} sample(s) are in two cohorts, {earlier.rna.source} and "
                    f"{rna.source}: {examples(both)}. Remove them from one or, if they are "
                    "different samples, rename them."
                )
