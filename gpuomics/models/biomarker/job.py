"""The biomarker's per-gene work as jobs for the engine."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.backend import Array, Backend
from gpuomics.errors import InputError
from gpuomics.kernels.trend.likelihood import LEAST_VALUES, GeneModels, fit_genes, log_odds
from gpuomics.kernels.trend.tune import working_bytes
from gpuomics.stats.paired import Paired
from gpuomics.stats.splits import assign_folds

UNUSED, HELD_OUT = -1, -2
"""A sample's role in a split, unless it is trained on: then its role is its inner fold."""
CPU_STEP = 128
"""Genes that a CPU takes at a time, so that their paths stay in its cache."""


class _Settings(NamedTuple):
    n_folds: int
    coupled: bool


def inner_folds(
    samples: pd.Index, codes: np.ndarray, groups: pd.Series | None, n_folds: int, seed: int
) -> np.ndarray:
    """Each training sample's fold within its class. A group stays in one fold."""
    folds = np.empty(len(codes), np.int64)
    for own in (codes == 0, codes == 1):
        grouped = None if groups is None else groups[own]
        size = int(own.sum()) if grouped is None else grouped.nunique()
        if size < LEAST_VALUES[0]:
            raise InputError(
                f"Each class needs {LEAST_VALUES[0]} samples (or groups) to train on, and one has "
                f"{size} sample(s). Merge classes, or use more samples or folds."
            )
        folds[own] = assign_folds(samples[own], min(n_folds, size), seed, grouped)
    return folds


def fitting_job(pairs: Paired, codes: np.ndarray, roles: np.ndarray, coupled: bool) -> engine.Job:
    """`roles` is splits x samples. Returns "skill" and "accuracy" as genes x splits x kinds.

    With held-out samples, it adds their "log_odds" as genes x kinds x samples; without, the
    fields of `GeneModels`.
    """
    samples, n_folds = roles.shape[1], int(roles.max()) + 1
    return engine.Job(
        name="genes",
        count=len(pairs.genes),
        shared={"codes": codes.astype(np.int64), "roles": roles},
        prepare=_splits,
        inputs=lambda start, stop: {"rna": pairs.x[start:stop], "protein": pairs.y[start:stop]},
        compute=_fit,
        options=_Settings(n_folds, coupled),
        prepared_bytes=2 * roles.nbytes,
        working_bytes=working_bytes(samples, n_folds) + 8 * samples * 40,
        result_bytes=8 * (4 * samples + 6 * len(roles) + 16),
    )


def scoring_job(models: GeneModels, rna: Array, protein: Array) -> engine.Job:
    """Returns "log_odds" as genes x kinds x samples."""
    rows = models._asdict() | {"rna": rna, "protein": protein}
    return engine.Job(
        name="genes",
        count=len(rna),
        shared={},
        prepare=engine.as_given,
        inputs=lambda start, stop: {name: array[start:stop] for name, array in rows.items()},
        compute=_score,
        options=None,
        prepared_bytes=0,
        working_bytes=8 * (24 * rna.shape[1] + 6 * models.x.shape[2]),
        result_bytes=24 * rna.shape[1],
    )


class _Split(NamedTuple):
    members: Sequence[Array]
    folds: Sequence[Array]
    held_out: Array


def _splits(backend: Backend, shared: engine.Arrays) -> list[_Split]:
    xp, splits = backend.xp, []
    for number in range(len(shared["roles"])):
        role = shared["roles"][number]
        members = [xp.flatnonzero((role >= 0) & (shared["codes"] == code)) for code in (0, 1)]
        splits.append(
            _Split(members, [role[own] for own in members], xp.flatnonzero(role == HELD_OUT))
        )
    return splits


def _fit(
    backend: Backend, splits: list[_Split], rows: engine.Arrays, settings: _Settings
) -> engine.Arrays:
    step = CPU_STEP if backend.xp is np else len(rows["rna"])
    parts = [
        _fit_step(
            backend,
            splits,
            rows["rna"][start : start + step],
            rows["protein"][start : start + step],
            settings,
        )
        for start in range(0, len(rows["rna"]), step)
    ]
    return {name: backend.xp.concatenate([part[name] for part in parts]) for name in parts[0]}


def _fit_step(
    backend: Backend, splits: list[_Split], rna: Array, protein: Array, settings: _Settings
) -> engine.Arrays:
    xp = backend.xp
    odds = xp.full((len(rna), 3, rna.shape[1]), np.nan)
    found = {name: xp.empty((len(rna), len(splits), 3)) for name in ("skill", "accuracy")}
    for number, (members, folds, held_out) in enumerate(splits):
        fit = fit_genes(backend, rna, protein, members, folds, *settings)
        found["skill"][:, number], found["accuracy"][:, number] = fit.skill, fit.accuracy
        if not len(held_out):
            return found | fit.models._asdict()
        new = (layer.take(held_out, axis=1) for layer in (rna, protein))
        odds[:, :, held_out] = log_odds(backend, fit.models, *new)
    return found | {"log_odds": odds}


def _score(backend: Backend, _: Any, rows: engine.Arrays, options: Any) -> engine.Arrays:
    models = GeneModels(*(rows[name] for name in GeneModels._fields))
    return {"log_odds": log_odds(backend, models, rows["rna"], rows["protein"])}
