"""Bagged linear SVMs for many lists of labels on one matrix, as one job for the engine."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.backend import Array, Backend
from gpuomics.backend.blas import one_blas_thread
from gpuomics.kernels.bags import fit
from gpuomics.kernels.bags.fill import Source
from gpuomics.kernels.bags.fit import Bags, Rules
from gpuomics.tables.arrays import namespace, on_device, to_host
from gpuomics.tables.matrix import Matrix, refuse_cells, refuse_infinities
from gpuomics.tables.names import as_text, name_keys

NEGATIVE, POSITIVE, UNLISTED = 0, 1, -1


class Bagging(NamedTuple):
    """Checked settings."""

    bags: int
    draws: int | None  # per class; None for as many as the smaller class has
    most_draws: int
    features: int
    c: float
    loss: str
    seed: int


class Ensembles(NamedTuple):
    """A row per list. An ensemble of linear models is one weight vector."""

    weights: np.ndarray
    intercept: np.ndarray
    scores: np.ndarray  # of every sample, by the bags that did not draw it; by all if all did
    out_of_bag: np.ndarray  # whether any bag did not
    bags: Bags  # lists x bags x ...


def fit_ensembles(
    x: Matrix, labels: np.ndarray, settings: Bagging, backend: str | None, n_jobs: int | None
) -> Ensembles:
    """`labels` is lists x samples, and each list has both classes.

    Bag b has the same key in every list, so lists differ by their labels and not by chance
    choices of features.
    """
    job = _job(x, labels, settings)
    results = engine.run(job, backend, n_jobs)
    bags = Bags(**{k: v.reshape(len(labels), -1, *v.shape[1:]) for k, v in results.items()})
    n_samples, n_features = x.values.shape
    weights = _sums(bags.features, bags.weights, n_features) / settings.bags
    intercept = bags.intercept.mean(axis=1)
    whole = decision_values(x, weights, intercept)
    left_out = settings.bags - _sums(bags.rows, bags.counts != 0, n_samples)
    others = settings.bags * whole - _sums(bags.rows, bags.fitted, n_samples)
    partial = (left_out > 0) & (left_out < settings.bags)
    scores = np.where(partial, others / np.maximum(left_out, 1), whole)
    return Ensembles(weights, intercept, scores, left_out > 0, bags)


def decision_values(x: Matrix, weights: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """Lists x samples, in one product. It also shows whether `x` is finite, saving a pass."""
    xp = namespace(x.values)
    with one_blas_thread(), np.errstate(all="ignore"):
        values = to_host(xp.asarray(weights) @ x.values.T) + intercept[:, None]
    if not np.isfinite(values).all():
        refuse_unknown_values(x)
    return np.asarray(values)


def refuse_unknown_values(x: Matrix) -> None:
    """Linear models need every value."""
    refuse_infinities(x)
    refuse_cells(x, namespace(x.values).isnan(x.values), "missing (NaN)", "Impute or drop them.")


def name_order(names: pd.Index) -> np.ndarray:
    """Positions that sort `names`: whole numbers by size, and then the rest as text."""
    text = as_text(names).to_numpy(str)
    return np.lexsort((text, np.where(np.strings.isdigit(text), np.strings.str_len(text), np.inf)))


def _job(x: Matrix, labels: np.ndarray, settings: Bagging) -> engine.Job:
    rows, columns = (
        name_order(names) if x.labelled else np.arange(len(names))
        for names in (x.samples, x.features)
    )
    classes = [rows[row[rows] == label] for row in labels for label in (POSITIVE, NEGATIVE)]
    sizes = np.array([len(members) for members in classes]).reshape(-1, 2)
    totals = sizes.sum(axis=1)
    draws = np.minimum(sizes.min(axis=1), settings.most_draws)
    if settings.draws is not None:
        draws[:] = settings.draws
    plans = np.column_stack([np.cumsum(totals) - totals, sizes, draws]).repeat(settings.bags, 0)
    keys = np.tile(name_keys(range(settings.bags), settings.seed, "bag"), len(labels))
    # Room for all draws, or for all of a class if that is less.
    samples = int(np.minimum(sizes, draws[:, None]).sum(axis=1).max())
    marks = max(int(sizes.max()), len(columns))
    rules = Rules(samples, settings.features, marks, settings.c, settings.loss)
    flat, strides = _flattened(x.values)
    source = Source(flat, strides, np.concatenate(classes).astype(np.int32), columns)
    return engine.Job(
        name="SVMs",
        count=len(keys),
        shared=source._asdict(),
        prepare=_source,
        inputs=lambda start, stop: {"plans": plans[start:stop], "keys": keys[start:stop]},
        compute=_batch,
        options=rules,
        prepared_bytes=0,
        working_bytes=fit.working_bytes(rules),
        result_bytes=fit.stored_bytes(rules),
    )


def _flattened(values: Array) -> tuple[Array, np.ndarray]:
    """Without a copy, which would take longer than the fit."""
    by_column = not values.flags.c_contiguous and values.flags.f_contiguous
    flat = (values.T if by_column else values).ravel()
    if not on_device(flat) and not flat.flags.writeable and _owner(flat).flags.writeable:
        flat.flags.writeable = True  # pandas lends read-only views, which the engine would copy
    return flat, np.array([1, len(values)] if by_column else [values.shape[1], 1])


def _owner(array: np.ndarray) -> np.ndarray:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


def _source(backend: Backend, shared: engine.Arrays) -> Source:
    return Source(**shared)


def _batch(backend: Backend, source: Source, inputs: engine.Arrays, rules: Rules) -> engine.Arrays:
    with np.errstate(invalid="ignore"):  # `decision_values` names any infinity
        return fit.fit_bags(backend, source, inputs["plans"], inputs["keys"], rules)._asdict()


def _sums(places: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """For each list, `values` added up at their `places`."""
    pairs = zip(places, values, strict=True)
    return np.array([np.bincount(at.ravel(), value.ravel(), size) for at, value in pairs])
