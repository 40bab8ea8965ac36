"""Per-gene likelihoods of two classes: of RNA, of protein, and of protein given RNA.

Every array has genes on its first axis, so that a gene's sums do not depend on the others.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from gpuomics.backend import Array, Backend
from gpuomics.kernels.trend.evaluate import evaluate
from gpuomics.kernels.trend.tune import tune
from gpuomics.tables.arrays import to_host

KINDS = ("rna", "protein", "coupling")
LEAST_VALUES = (3, 3, 5)
"""Per kind: the held-out residuals that each class needs."""
LEAST_SPREAD = 0.05
"""As a share of the gene's overall deviation. A class may be constant, as zero counts are."""


class GeneModels(NamedTuple):
    """Genes x classes x ..."""

    mean: Array  # RNA and protein
    x: Array  # the trend's positions, padded with NaN
    fitted: Array
    variance: Array  # per kind; NaN if the gene cannot be used that way
    count: Array  # per kind


class Fit(NamedTuple):
    """Models, and how they did on held-out training samples: genes x kinds."""

    models: GeneModels
    skill: Array  # 1 - Brier score / a coin's, with the classes weighted equally
    accuracy: Array  # the same weighting; no evidence counts half


def fit_genes(
    backend: Backend,
    rna: Array,
    protein: Array,
    members: Sequence[Array],
    folds: Sequence[Array],
    n_folds: int,
    coupled: bool,
) -> Fit:
    """`members` are each class's columns, and `folds` their folds within the class."""
    xp = backend.xp
    layers = [
        xp.stack([rna.take(own, axis=1), protein.take(own, axis=1)], axis=1) for own in members
    ]
    overall = _variance(xp, xp.concatenate(layers, axis=2)).take(xp.asarray([0, 1, 1]), axis=1)
    floor = xp.where(overall > 0, LEAST_SPREAD**2 * overall, np.nan)
    points = max(len(own) for own in members)
    x, fitted = xp.full((len(rna), 2, points), np.nan), xp.full((len(rna), 2, points), np.nan)
    residuals = []
    for code, (values, fold) in enumerate(zip(layers, folds, strict=True)):
        held_out = xp.full((len(rna), 3, len(fold)), np.nan)
        others = fold != xp.arange(n_folds)[:, None]
        means = _mean(xp, xp.where(others, values[:, :, None], np.nan))
        held_out[:, :2] = values - means.take(fold, axis=2)
        if coupled:
            trend = tune(backend, values[:, 0], values[:, 1], fold, n_folds)
            x[:, code, : len(fold)], fitted[:, code, : len(fold)] = trend.x, trend.fitted
            held_out[:, 2] = values[:, 1] - trend.held_out
        residuals.append(held_out)
    count = xp.stack([(~xp.isnan(own)).sum(axis=2) for own in residuals], axis=1)
    squares = xp.stack([xp.nansum(own**2, axis=2) for own in residuals], axis=1)
    usable = (count >= xp.asarray(LEAST_VALUES)).all(axis=1, keepdims=True)
    count = xp.maximum(count, 2)
    variance = xp.where(usable, xp.maximum(squares / count, floor[:, None]), np.nan)
    mean = xp.stack([_mean(xp, values) for values in layers], axis=1)
    models = GeneModels(mean, x, fitted, variance, count)

    skill = accuracy = xp.zeros((len(rna), 3))
    for code, (values, own) in enumerate(zip(layers, residuals, strict=True)):
        rest = count[:, code] - 1  # a sample is left out of the spread that judges it, too
        spread = xp.maximum(
            (squares[:, code, :, None] - own**2) / rest[:, :, None], floor[:, :, None]
        )
        evidence = _log_density(xp, own, spread, rest) - _class_density(
            backend, models, 1 - code, values
        )
        lean = xp.tanh(xp.where(xp.isnan(evidence), 0.0, evidence) / 2)  # 2 * probability - 1
        lean = xp.ascontiguousarray(lean)
        skill = skill + (1 - (1 - lean) ** 2).mean(axis=2) / 2
        accuracy = accuracy + (1 + xp.sign(lean)).mean(axis=2) / 4
    unusable = xp.isnan(variance[:, 0])
    return Fit(models, xp.where(unusable, np.nan, skill), xp.where(unusable, np.nan, accuracy))


def log_odds(backend: Backend, models: GeneModels, rna: Array, protein: Array) -> Array:
    """Of the second class: genes x kinds x samples. NaN where there is no evidence."""
    values = backend.xp.stack([rna, protein], axis=1)
    return _class_density(backend, models, 1, values) - _class_density(backend, models, 0, values)


def _class_density(backend: Backend, models: GeneModels, code: int, values: Array) -> Array:
    xp = backend.xp
    x, fitted, rna = (
        xp.ascontiguousarray(a) for a in (models.x[:, code], models.fitted[:, code], values[:, 0])
    )
    from_trend = values[:, 1] - evaluate(backend, x, fitted, rna)
    residuals = xp.concatenate(
        [values - models.mean[:, code, :, None], from_trend[:, None]], axis=1
    )
    return _log_density(xp, residuals, models.variance[:, code, :, None], models.count[:, code])


def _log_density(xp: Any, residuals: Array, variance: Array, df: Array) -> Array:
    """Student's t: a normal error whose variance was estimated from `df` residuals."""
    whole = np.arange(1.0, int(to_host(df.max())) + 1)
    constants = gammaln((whole + 1) / 2) - gammaln(whole / 2) - np.log(np.pi * whole) / 2
    constant, df = xp.asarray(constants)[df - 1][:, :, None], df[:, :, None]
    return constant - xp.log(variance) / 2 - (df + 1) / 2 * xp.log1p(residuals**2 / (variance * df))


def _mean(xp: Any, values: Array) -> Array:
    values = xp.ascontiguousarray(values)
    count = (~xp.isnan(values)).sum(axis=-1)
    return xp.nansum(values, axis=-1) / xp.where(count > 0, count, np.nan)


def _variance(xp: Any, values: Array) -> Array:
    values = values - xp.sort(values, axis=-1)[..., :1]  # a constant becomes exactly zero
    return _mean(xp, (values - _mean(xp, values)[..., None]) ** 2)
