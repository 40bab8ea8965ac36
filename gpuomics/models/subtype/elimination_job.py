"""SVM-RFE for many training sets, as a job for the engine."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from gpuomics import engine
from gpuomics.backend import Backend
from gpuomics.kernels.elimination.path import Rules, Split, bytes_per_split, eliminate
from gpuomics.models.subtype.pair_search import comparisons_of
from gpuomics.tables.arrays import to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.scale import Scale, fill_with_mean


class Eliminations(NamedTuple):
    """A row per training set. Features are columns of the whole table; -1 and NaN pad."""

    order: np.ndarray  # those kept, and then the rest from last dropped to first
    importance: np.ndarray  # in that order
    costs: np.ndarray  # C at each fit
    weights: np.ndarray  # comparisons x features kept
    intercepts: np.ndarray
    margins: np.ndarray  # all samples x comparisons


class _Options(NamedTuple):
    rules: Rules
    standardise: bool
    n_classes: int
    most_features: int


def run_eliminations(
    x: Matrix,
    codes: np.ndarray,
    folds: np.ndarray,
    kept: np.ndarray,
    rules: Rules,
    standardise: bool,
    compute: tuple[str | None, int | None],
) -> Eliminations:
    """Eliminate among each row of `kept`, on the samples that have an inner fold in `folds`.

    With `standardise`, features become z-scores of those samples, and missing ones zero.
    """
    sizes, most = np.sort(np.bincount(codes)), int(kept.sum(axis=1).max())
    sides = len(comparisons_of(len(sizes)))
    inner = int(folds.max() + 1) * (len(rules.grid) > 1)
    job = engine.Job(
        name="eliminations",
        count=len(kept),
        shared={"x": x.values, "codes": codes},
        prepare=engine.as_given,
        inputs=lambda start, stop: {"folds": folds[start:stop], "kept": kept[start:stop]},
        compute=_batch,
        options=_Options(rules, standardise, len(sizes), most),
        prepared_bytes=0,
        working_bytes=bytes_per_split(len(codes), most, sides, int(sizes[-2:].sum()), inner),
        result_bytes=8 * (3 * most + sides * (min(most, rules.keep) + len(codes))),
    )
    results = engine.run(job, *compute)
    if failures := int(results.pop("failures").sum()):
        warnings.warn(
            f"{failures} SVM fit(s) ended short of their tolerance. Standardise the features, or "
            "lower C.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return Eliminations(**results)


def _batch(backend: Backend, shared: Any, inputs: engine.Arrays, options: Any) -> engine.Arrays:
    rules, standardise, n_classes, most = options
    codes, folds, kept = to_host(shared["codes"]), to_host(inputs["folds"]), to_host(inputs["kept"])
    x, sides, count = shared["x"], comparisons_of(n_classes), len(kept)
    whole = Matrix(x, pd.RangeIndex(len(x)), pd.RangeIndex(x.shape[1]), "X")
    found = Eliminations(
        order=np.full((count, most), -1),
        importance=np.full((count, most), np.nan),
        costs=np.full((count, len(rules.sizes(most))), np.nan),
        weights=np.full((count, len(sides), min(most, rules.keep)), np.nan),
        intercepts=np.empty((count, len(sides))),
        margins=np.empty((count, len(codes), len(sides))),
    )
    failures = np.zeros(count, np.int64)
    together = 1 if backend.xp is np else count  # on a CPU, one split stays in the cache
    for start in range(0, count, together):
        places = range(start, start + together)
        prepared = [_centred(whole, folds[at] >= 0, kept[at], standardise) for at in places]
        splits = [
            Split(values, np.where(folds[at] >= 0, codes, -1), folds[at])
            for at, (values, _) in zip(places, prepared, strict=True)
        ]
        paths = eliminate(backend, splits, sides, rules)
        for at, (values, centre), path in zip(places, prepared, paths, strict=True):
            first, last = len(path.order), path.weights.shape[1]
            found.order[at, :first] = np.flatnonzero(kept[at])[path.order]
            found.importance[at, :first] = path.importance
            found.costs[at, : len(path.costs)] = path.costs
            found.weights[at, :, :last] = path.weights
            survivors = path.order[:last]
            found.intercepts[at] = path.intercepts - path.weights @ centre[survivors]
            found.margins[at] = to_host(values)[:, survivors] @ path.weights.T + path.intercepts
            failures[at] = path.failures
    return found._asdict() | {"failures": failures}


def _centred(
    whole: Matrix, training: np.ndarray, kept: np.ndarray, standardise: bool
) -> tuple[Any, np.ndarray]:
    """Centring changes only the intercept, and keeps the Gram matrix accurate."""
    own = whole.take_features(np.flatnonzero(kept))
    known = own.take_samples(np.flatnonzero(training))
    if standardise:
        return fill_with_mean(Scale.of(known).standardise(own)).values, np.zeros(len(own.features))
    centre = known.values.mean(axis=0)
    return own.values - centre, to_host(centre)
