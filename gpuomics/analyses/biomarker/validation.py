"""Cross-validation of the biomarker and its simpler variants, from one job."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.analyses.biomarker.estimator import KINDS_OF, IntegrativeBiomarker, choose_genes
from gpuomics.analyses.biomarker.job import HELD_OUT, UNUSED, fitting_job, inner_folds
from gpuomics.estimators.base import seed_of
from gpuomics.stats.paired import Paired
from gpuomics.stats.splits import assign_folds
from gpuomics.tables.names import seeded_order


class Validation(NamedTuple):
    """Out-of-fold results, in the order of the pairs' samples and genes."""

    roles: np.ndarray  # splits x samples
    log_odds: dict[tuple[str, bool], np.ndarray]  # by layers and select; NaN without evidence
    chosen: np.ndarray  # genes x kinds: the share of splits in which the model itself chose it


def cross_validate(
    model: IntegrativeBiomarker,
    pairs: Paired,
    codes: np.ndarray,
    groups: pd.Series | None,
    n_folds: int | None,
) -> Validation:
    """What a clone of `model` would predict in each split, with every `layers` and `select`.

    Without `n_folds`, each sample or group is left out in turn.
    """
    seed = seed_of(model.random_state)
    groups = None if groups is None else pairs.per_sample(groups, "groups")
    if n_folds is None:
        roles = leave_one_out(codes, pairs.units(groups), seed)
    else:
        folds = assign_folds(pairs.samples, n_folds, seed, groups, codes)
        roles = np.where(folds == np.unique(folds)[:, None], HELD_OUT, 0)
    for role in roles:
        own = role >= 0
        grouped = None if groups is None else groups[own]
        role[own] = inner_folds(pairs.samples[own], codes[own], grouped, model.inner_folds, seed)
    found = engine.run(fitting_job(pairs, codes, roles, True), model.backend, model.n_jobs)
    scores = {
        (layers, select): np.full(len(codes), np.nan)
        for layers in KINDS_OF
        for select in (False, True)
    }
    chosen = np.zeros((len(pairs.genes), 3))
    for number, role in enumerate(roles):
        held_out = np.flatnonzero(role == HELD_OUT)
        odds = found["log_odds"][:, :, held_out]
        for (layers, select), summed in scores.items():
            signature = choose_genes(found["skill"][:, number], layers, select, model.n_genes)
            terms = np.ascontiguousarray(odds[signature].T)
            summed[held_out] = np.where(
                np.isnan(terms).all(axis=1), np.nan, np.nansum(terms, axis=1)
            )
            chosen[signature] += (layers, select) == (model.layers, model.select)
    return Validation(roles, scores, chosen / len(roles))


def leave_one_out(codes: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """Splits x samples. Each unit is held out once, together with one of the other class.

    Left out alone, a sample would leave its own class the smaller and worse estimated. Summed over
    thousands of genes, that alone drives the accuracy far below chance.
    """
    share = np.bincount(units, codes) / np.bincount(units)
    order = seeded_order(range(len(share)), seed, "partner")
    first, second = (order[share[order] == code] for code in (0, 1))
    roles = [np.where(units == unit, HELD_OUT, 0) for unit in np.flatnonzero(share % 1 > 0)]
    for turn in range(max(len(first), len(second))):
        role = np.zeros(len(codes), int)
        for side in (side for side in (first, second) if len(side)):
            role[units == side[turn % len(side)]] = HELD_OUT if turn < len(side) else UNUSED
        roles.append(role)
    return np.array(roles)
