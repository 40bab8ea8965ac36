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
from gpuomics.tables.order import name_order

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
    pairs = zip(bags.features, bags.weights, strict=True)
    weights = np.array([np.bincount(f.ravel(), w.ravel(), n_features) for f, w in pairs])
    weights, intercept = weights / settings.bags, bags.intercept.mean(axis=1)
    scores, out_of_bag = decision_values(x, weights, intercept), np.empty(labels.shape, bool)
    for row, score in enumerate(scores):  # a list at a time stays in the cache
        places, drawn = bags.rows[row].ravel().astype(np.intp), bags.counts[row].ravel() != 0
        left_out = settings.bags - np.bincount(places[drawn], minlength=n_samples)
        others = settings.bags * score - np.bincount(places, bags.fitted[row].ravel(), n_samples)
        out_of_bag[row] = left_out > 0
        np.divide(others, left_out, out=score, where=out_of_bag[row] & (left_out < settings.bags))
    return Ensembles(weights, intercept, scores, out_of_bag, bags)


def decision_values(x: Matrix, weights: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """Lists x samples, in one product. It also shows whether `x` is finite, saving a pass."""
    xp = namespace(x.values)
    with one_blas_thread(), np.errstate(all="ignore"):
        values = to_host(xp.asarray(weights) @ x.values.T)
        values += intercept[:, None]
    if not np.isfinite(values).all():
        refuse_unknown_values(x)
    return np.asarray(values)


def refuse_unknown_values(x: Matrix) -> None:
    """Linear models need every value."""
    refuse_infinities(x)
    refuse_cells(x, namespace(x.values).isnan(x.values), "missing (NaN)", "Impute or drop them.")


def _draw_order(names: pd.Index, labelled: bool) -> np.ndarray:
    """Whole numbers go first and by size, so that a table named 0, 1, ... draws like its array."""
    order = name_order(names, labelled)
    if not labelled:
        return order
    digits = [len(name) if name.isdigit() else np.inf for name in as_text(names[order]).tolist()]
    return order[np.argsort(digits, kind="stable")]


def _job(x: Matrix, labels: np.ndarray, settings: Bagging) -> engine.Job:
    rows, columns = (_draw_order(names, x.labelled) for names in (x.samples, x.features))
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
        prepare=engine.as_given,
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


def _batch(
    backend: Backend, shared: engine.Arrays, inputs: engine.Arrays, rules: Rules
) -> engine.Arrays:
    source = Source(**shared)
    with np.errstate(invalid="ignore"):  # `decision_values` names any infinity
        return fit.fit_bags(backend, source, inputs["plans"], inputs["keys"], rules)._asdict()
