"""Learning top-scoring pairs for many training sets, as a job for the engine."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from gpuomics import engine
from gpuomics.backend import Backend
from gpuomics.errors import InputError
from gpuomics.kernels.pairs.scores import Pairs, bytes_per_problem, top_pairs
from gpuomics.kernels.pairs.signs import LARGEST, class_sums, rank_within
from gpuomics.tables.arrays import to_host

CACHE_BYTES = 2**22
SMALLEST_GAIN = 1e-7  # by which a larger k must win


class Search(NamedTuple):
    """How pairs are chosen."""

    k: int
    choose_k: bool = False  # from 2 to k
    n_candidates: int | None = None


def comparisons_of(n_classes: int) -> np.ndarray:
    """Every two classes: (0, 1), (0, 2), ..., (1, 2), ..."""
    return np.array(list(combinations(range(n_classes), 2)))


def learn_pairs(
    values: np.ndarray,
    codes: np.ndarray,
    training: np.ndarray,
    kept: np.ndarray,
    search: Search,
    backend: str | None,
    n_jobs: int | None,
) -> Pairs:
    """Pairs, as columns of `values`, for each row of `training` (samples) and `kept` (features).

    Samples are ranked once. If all rows keep the same features, every pair's signs are summed
    once too, and a training set only takes out the samples that it leaves out.
    """
    if np.bincount(codes).max() > LARGEST:
        raise InputError(f"k-TSP takes at most {LARGEST:,} samples of a class.")
    used = np.flatnonzero(kept.any(axis=0))
    kept, sides = kept[:, used], comparisons_of(codes.max() + 1)
    members = training[:, None] & (codes == np.arange(codes.max() + 1)[:, None])
    ranks = _dense_ranks(values[:, used])
    if search.n_candidates is None:
        found = _run(ranks, kept, members, sides, search.k, backend, n_jobs)
    else:
        # Each comparison then has features of its own, which makes it a problem of its own.
        two = members[:, sides].reshape(-1, 2, len(codes))
        allowed = zip(kept.repeat(len(sides), axis=0), two, strict=True)
        own = np.array([_candidates(ranks, *problem, search.n_candidates) for problem in allowed])
        found = _run(ranks, own, two, comparisons_of(2), search.k, backend, n_jobs)
        found = Pairs(*(part.reshape(len(training), len(sides), -1) for part in found))
    columns = np.append(used, -1)
    pairs = Pairs(columns[found.high], columns[found.low], found.score)
    return _shortened(pairs, values, members[:, sides]) if search.choose_k else pairs


def pair_signs(values: np.ndarray, high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Samples x pairs: 1 for the later class, -1 for the earlier, 0 if equal or missing."""
    above, below = values[:, high], values[:, low]
    return np.asarray(((above > below).astype(np.int8) - (above < below)) * (high >= 0))


def _dense_ranks(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    ranks = np.zeros((len(values), values.shape[1] + 1), np.int32)
    if values.size:
        ranks[:, :-1] = ~missing * rankdata(np.where(missing, np.inf, values), "dense", axis=1)
    return ranks


def _candidates(ranks: np.ndarray, kept: np.ndarray, two: np.ndarray, count: int) -> np.ndarray:
    """switchBox's filter: the features whose ranks differ most, each way, by Wilcoxon's sum."""
    columns, rows = np.flatnonzero(kept), two.any(axis=0)
    if len(columns) <= count:
        return kept
    own = ranks[np.ix_(rows, columns)]
    within = rankdata(np.where(own > 0, own, np.nan), axis=1, nan_policy="omit")
    within /= (own > 0).sum(axis=1, keepdims=True) + 1
    across = rankdata(within, axis=0, nan_policy="omit") - ((own > 0).sum(axis=0) + 1) / 2
    order = columns[np.argsort(-np.nansum(across[two[0, rows]], axis=0), kind="stable")]
    chosen = np.zeros_like(kept)
    chosen[order[: count - count // 2]] = chosen[order[len(order) - count // 2 :]] = True
    return chosen


def _shortened(pairs: Pairs, values: np.ndarray, members: np.ndarray) -> Pairs:
    """Keep the number of pairs whose summed votes best separate the training samples."""
    high, low, score = (part.copy() for part in pairs)
    for at in np.ndindex(high.shape[:2]):
        votes = pair_signs(values, high[at], low[at]).cumsum(axis=1) / 2
        a, b = (votes[side] for side in members[at])
        spread = sum(side.var(axis=0, ddof=int(len(side) > 1)) for side in (a, b))
        separation = (abs(a.mean(axis=0) - b.mean(axis=0)) / np.sqrt(spread + 1e-9))[1:]
        k = 2 + np.argmax(separation >= separation.max() - SMALLEST_GAIN)
        high[at][k:], low[at][k:], score[at][k:] = -1, -1, 0
    return Pairs(high, low, score)


def _run(
    ranks: np.ndarray,
    kept: np.ndarray,
    members: np.ndarray,
    sides: np.ndarray,
    k: int,
    backend: str | None,
    n_jobs: int | None,
) -> Pairs:
    counts, padding = kept.sum(axis=1, keepdims=True), kept.shape[1]
    features = np.full((len(kept), max(1, counts.max())), padding)
    features[np.arange(features.shape[1]) < counts] = np.nonzero(kept)[1]
    if counts.max() > LARGEST:
        raise InputError(
            f"k-TSP pairs at most {LARGEST:,} features, not {counts.max():,}. Filter them first."
        )
    shared = {"ranks": ranks, "sides": sides}
    cohort = np.asarray(members.any(axis=0, keepdims=True))
    if (kept == kept[0]).all() and (cohort & ~members).sum() + cohort.sum() < members.sum():
        shared |= {"features": features[:1], "cohort": cohort}
    needed = bytes_per_problem(len(ranks), features.shape[1], padding, members.shape[1])
    job = engine.Job(
        name="pair searches",
        count=len(kept),
        shared=shared,
        prepare=_with_totals,
        inputs=lambda start, stop: {
            "features": features[start:stop],
            "members": members[start:stop],
        },
        compute=_batch,
        options=(k, needed),
        prepared_bytes=needed * ("cohort" in shared),
        working_bytes=needed,
        result_bytes=24 * len(sides) * k,
    )
    found = Pairs(**engine.run(job, backend, n_jobs))
    columns = np.column_stack([features, np.full(len(kept), -1)])
    problems = np.arange(len(kept))[:, None, None]
    high, low = (columns[problems, part] for part in found[:2])
    return Pairs(high, low, found.score)


def _with_totals(backend: Backend, shared: engine.Arrays) -> dict[str, Any]:
    if "cohort" not in shared:
        return shared
    ranked = rank_within(backend, shared["ranks"], shared["features"])
    return shared | {"ranked": ranked, "totals": class_sums(backend, ranked, shared["cohort"])}


def _batch(backend: Backend, shared: Any, inputs: engine.Arrays, options: Any) -> engine.Arrays:
    (k, needed), count = options, len(inputs["features"])
    step = max(1, CACHE_BYTES // needed) if backend.xp is np else count
    parts = []
    for start in range(0, count, step):
        features, members = (inputs[name][start : start + step] for name in ("features", "members"))
        if "totals" in shared:
            ranked = shared["ranked"]
            sums = class_sums(backend, ranked, shared["cohort"] & ~members, shared["totals"])
        else:
            ranked = rank_within(backend, shared["ranks"], features)
            sums = class_sums(backend, ranked, members)
        parts.append(top_pairs(backend, ranked, sums, members, shared["sides"], k))
    return {
        name: np.concatenate([to_host(getattr(part, name)) for part in parts])
        for name in Pairs._fields
    }
