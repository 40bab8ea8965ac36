"""The z-scored tables that every proteome model is trained on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.estimators.base import joined, one_of, positive_integer
from gpuomics.estimators.cohorts import LEAST_VALUES, Cohort, on_common_scale, pool, well_measured
from gpuomics.tables.matrix import Matrix, as_matrix
from gpuomics.tables.names import as_text, examples, genes_of, positions
from gpuomics.tables.scale import Scale, fill_with_mean


@dataclass(frozen=True, eq=False)
class Training:
    """Transcripts and proteins are sorted by name, so that sums over them have one order."""

    rna_scale: Scale
    target_scale: Scale  # of the proteins to predict; NaN for those with too few values
    main: Cohort  # every transcript and protein that has a scale, NaN where missing
    others: list[Cohort]  # with the same features
    features: pd.Index  # the transcripts that forests and kernels draw on
    compute: dict[str, Any]  # backend and n_jobs

    @property
    def targets(self) -> pd.Index:
        """The proteins to predict that can be learned."""
        return self.target_scale.features[~np.isnan(self.target_scale.mean)]

    def forest_inputs(self, proteins: pd.Index) -> Cohort:
        """The main cohort's features, filled in, and `proteins`."""
        rna, protein = self.main
        return Cohort(
            fill_with_mean(rna.with_features(self.features)), protein.with_features(proteins)
        )

    def pooled_forest_inputs(self) -> Cohort:
        """All cohorts, with the features and targets that the main one shares with another."""
        others = [
            Cohort(c.rna.with_features(self.features), c.protein.with_features(self.targets))
            for c in self.others
        ]
        return pool(self.forest_inputs(self.targets), others)


def prepare_training(
    rna: Matrix,
    protein: Matrix,
    cohorts: Sequence[tuple[Any, Any]],
    targets: Iterable[Any] | None,
    features: Any,
    compute: dict[str, Any],
) -> Training:
    """Learn the scales from the joined `rna` and `protein`, and standardise everything."""
    wanted = protein if targets is None else protein.take_features(_chosen(protein, targets))
    scale, learnable = Scale.of(wanted), wanted.observed() >= LEAST_VALUES
    measured = _measured_by_name(rna)
    if not well_measured(measured).any():
        raise InputError(
            f"{rna.source} has no transcript to learn from among its {len(rna.samples)} "
            f"sample(s). One must have {LEAST_VALUES} values, and values in half the samples."
        )
    if not learnable.any():
        raise InputError(f"No protein of {protein.source} has {LEAST_VALUES} values to learn from.")
    rna_scale, proteome = Scale.of(measured), _measured_by_name(protein)
    main = Cohort(rna_scale.standardise(measured), Scale.of(proteome).standardise(proteome))
    others = [
        Cohort(*joined(as_matrix(x, f"cohort {n}'s RNA"), as_matrix(y, f"cohort {n}'s protein")))
        for n, (x, y) in enumerate(cohorts, 1)
    ]
    return Training(
        rna_scale,
        Scale(scale.features, np.where(learnable, scale.mean, np.nan), scale.deviation),
        main,
        on_common_scale(main, others),
        _features(features, measured, rna_scale, protein),
        compute,
    )


def _measured_by_name(matrix: Matrix) -> Matrix:
    matrix = replace(matrix, features=as_text(matrix.features))
    by_name = np.argsort(matrix.features)
    return matrix.take_features(by_name[matrix.observed()[by_name] >= LEAST_VALUES])


def _features(choice: Any, rna: Matrix, scale: Scale, protein: Matrix) -> pd.Index:
    usable = well_measured(rna)
    if isinstance(choice, Integral):
        highest = np.argsort(np.where(usable, -scale.mean, np.inf), kind="stable")
        return rna.features[
            np.sort(highest[: min(positive_integer("features", choice), usable.sum())])
        ]
    if isinstance(choice, str):
        one_of("features, if not a count or a list,", choice, ("all", "matched"))
    names = (
        {"all": rna.features, "matched": genes_of(protein.features, rna.features).unique()}[choice]
        if isinstance(choice, str)
        else as_text(choice).unique()
    )
    usable &= positions(rna.features, names) >= 0
    if not usable.any():
        raise InputError(
            f"{rna.source} has none of the chosen features, such as {examples(names)}, in half "
            f"its samples. It has {examples(rna.features)}."
        )
    return rna.features[usable]


def _chosen(protein: Matrix, targets: Iterable[Any]) -> np.ndarray:
    names = as_text(targets).unique()
    places = positions(names, protein.features)
    if len(names) == 0 or (places < 0).any():
        raise InputError(
            f"{(places < 0).sum()} of the {len(names)} target(s) are not in {protein.source}: "
            f"{examples(names[places < 0])}. It has {examples(protein.features)}."
        )
    return places
