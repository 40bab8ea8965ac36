"""`bootstrap_correlation`, and the global shift in correlation between two classes."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from gpuomics import engine
from gpuomics.errors import InputError
from gpuomics.stats.correlation_job import (
    KERNELS,
    LARGEST_R,
    bootstrap_job,
    permutation_job,
)
from gpuomics.stats.covariates import (
    design_matrix,
    known_effects,
    require_separable,
    typed_covariate,
)
from gpuomics.stats.fdr import benjamini_hochberg
from gpuomics.stats.fisher_z import Estimate, correlation_p, difference_p, normal_interval
from gpuomics.stats.paired import Paired, pair_layers, residuals
from gpuomics.stats.patients import groups_or_patients
from gpuomics.stats.rank_tests import same_order_p
from gpuomics.stats.resamples import draw_permutations, draw_resamples
from gpuomics.stats.spearman_null import MOST_PAIRS, permutation_p
from gpuomics.tables.arrays import Array, namespace, to_host
from gpuomics.tables.labels import known_classes
from gpuomics.tables.names import as_text, examples
from gpuomics.tables.omics import named_in_logarithms

LEAST_UNITS = 5
"""The fewest samples, or groups, that a correlation is estimated from."""
FEW_UNITS = 30
"""With fewer, a bootstrap is too sure, so normal theory's interval counts where it is wider."""
MOST_AT_FLOOR = 0.2
"""The share of a gene's values that may tie at its lowest, as zeros do, before that matters."""


class Shift(NamedTuple):
    """The mean over genes of the second class's correlation minus the first's."""

    shift: float
    p: float


class _Study(NamedTuple):
    pairs: Paired  # complete, and without the covariates' effects
    units: np.ndarray
    classes: np.ndarray
    names: list[str]
    kept: np.ndarray  # per gene: the share of its degrees of freedom that the covariates leave
    counts: np.ndarray  # classes x genes: pairs
    seen: np.ndarray  # classes x genes: the units that have a pair
    enough: np.ndarray  # classes x genes
    ranked: np.ndarray  # the genes whose values were ranked before the covariates were removed


def bootstrap_correlation(
    rna: Any,
    protein: Any,
    method: str = "spearman",
    n_resamples: int = 1000,
    *,
    interval: str = "bca",
    confidence: float = 0.95,
    labels: Any = None,
    groups: Any = None,
    covariates: pd.DataFrame | None = None,
    scale: str | None = None,
    random_state: int | None = 0,
    backend: str | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Correlate each gene's two layers across samples, dropping missing values pair by pair.

    Args:
        rna: Samples x genes. Tables are joined by name, and bare arrays by position.
        protein: The same, or any second measurement of the genes.
        method: "spearman", ranked anew in every resample, or "pearson".
        n_resamples: Bootstrap resamples, which all genes share.
        interval: "bca" or "percentile".
        confidence: The intervals' level.
        labels: One of two classes per sample, to compare their correlations. Samples whose
            class is NaN or Unknown are left out, with a warning.
        groups: Each sample's patient, or "none". A patient's samples are resampled together. By
            default, barcodes and near-duplicate profiles show the patients.
        covariates: Samples x covariates, whose linear effects are removed first. They are read
            as in `moderated_t`.
        scale: "log", "counts", "linear", "intensities" or "ratios". By default it is recognised,
            and raw values are transformed, as `gpuomics.correlate` does. Bare arrays are used
            as given.
        random_state: The seed.
        backend: "auto", "numpy" or "cupy"; by default `GPUOMICS_BACKEND`, or else "auto".
        n_jobs: Threads; by default all allowed cores.

    Returns:
        A row per shared gene: n, r, se, ci_low, ci_high, p, q, and a note that explains any NaN.
        With `labels`, also those for each class (`r_CLASS`, ...), the second class's r minus the
        first's (`difference`, `difference_se`, ..., `difference_q`), and `paper_flag`.

    Example:
        >>> x = np.arange(8.0)[:, None]
        >>> bootstrap_correlation(x, x**3)["r"].tolist()
        [1.0]
    """
    _check(method, "n_resamples", n_resamples)
    if interval not in ("bca", "percentile") or not 0 < confidence < 1:
        raise InputError(
            "interval must be 'bca' or 'percentile', and confidence between 0 and 1, not "
            f"{interval!r} and {confidence!r}."
        )
    rna, protein = named_in_logarithms(rna, protein, scale)
    pairs, labels, groups, design = _sampled(pair_layers(rna, protein), labels, groups, covariates)
    studies = [_study(pairs, None, groups, design, method)]
    if labels is not None:
        studies.append(_study(pairs, labels, groups, design, method))
    stages = engine.Stages([1] * len(studies))
    columns: dict[str, Any] = {}
    for study in studies:
        resamples = draw_resamples(study.units, study.classes, n_resamples, _seed(random_state))
        tested = groups is not None or len(study.names) == 2
        settings = confidence, interval == "bca"
        x, y = study.pairs.x, study.pairs.y
        with stages.next():
            job = bootstrap_job(x, y, study.classes, resamples, method, *settings, tested)
            fields = engine.run(job, backend, n_jobs)["fields"][: len(pairs.genes)]
            if len(ranked := study.ranked):
                job = bootstrap_job(
                    x[ranked], y[ranked], study.classes, resamples, "pearson", *settings, True
                )
                fields[ranked] = engine.run(job, backend, n_jobs)["fields"][: len(ranked)]
        columns |= _columns(study, fields, method, groups is not None, confidence)
    columns["note"] = _notes(studies, columns, "samples" if groups is None else "groups")
    return pd.DataFrame(columns, pairs.genes.rename("gene")).iloc[pairs.given_order]


def correlation_shift(
    rna: Any,
    protein: Any,
    labels: Any,
    method: str = "spearman",
    n_permutations: int = 1000,
    *,
    groups: Any = None,
    covariates: pd.DataFrame | None = None,
    scale: str | None = None,
    random_state: int | None = 0,
    backend: str | None = None,
    n_jobs: int | None = None,
) -> Shift:
    """Test whether one class's genes are more correlated overall, by permuting samples.

    Genes share their samples and vary together, so a test that counts them as independent
    observations is far too sure. The arguments are those of `bootstrap_correlation`.
    """
    _check(method, "n_permutations", n_permutations)
    rna, protein = named_in_logarithms(rna, protein, scale)
    study = _study(*_sampled(pair_layers(rna, protein), labels, groups, covariates), method)
    usable = study.enough.all(axis=0)
    if not usable.any():
        return Shift(np.nan, np.nan)
    x, y = (
        _within_classes(to_host(layer)[usable], study.classes, method)
        for layer in (study.pairs.x, study.pairs.y)
    )
    gaps = np.isnan(x) | np.isnan(y)
    x[gaps] = y[gaps] = np.nan
    members = draw_permutations(study.units, study.classes, n_permutations, _seed(random_state))
    tiles = engine.run(permutation_job(x, y, members, method), backend, n_jobs)
    count = tiles["count"].sum(axis=0)
    shifts = (tiles["sum"].sum(axis=0) / np.where(count > 0, count, np.nan))[: n_permutations + 1]
    if np.isnan(shifts[0]):
        return Shift(np.nan, np.nan)
    # Count each tail separately. A smaller class's correlations are biased, so the null
    # distribution is not centred on zero.
    known = shifts[~np.isnan(shifts)]
    tail = min((known >= shifts[0] - 1e-12).mean(), (known <= shifts[0] + 1e-12).mean())
    return Shift(float(shifts[0]), float(min(1, 2 * tail)))


def flag_threshold(n: Any) -> Any:
    """Return Sharpnack et al.'s cut-off for a difference in correlation.

    It is twice the r that has p = 0.05 in `n` samples, with that r rounded down to two decimals.
    """
    df = np.where(np.asarray(n) > 2, n, np.nan) - 2
    t = special.stdtrit(df, 0.975)
    return 2 * np.floor(100 * t / np.sqrt(df + t**2)) / 100


def class_codes(labels: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return 0 or 1 for each sample, and the names of the two classes.

    The names are sorted as text, unless the labels are a categorical with an order of its own.
    """
    text = as_text(labels)
    names = sorted(set(text))
    if isinstance(labels.dtype, pd.CategoricalDtype):
        names = [name for name in as_text(labels.cat.categories) if name in names]
    if len(names) != 2:
        raise InputError(
            f"Two classes are needed, and the labels have {len(names)}: {examples(names)}."
        )
    return np.asarray(text == names[1]).astype(int), names


def _check(method: str, name: str, count: Any) -> None:
    if method not in KERNELS:
        raise InputError(f"method must be 'spearman' or 'pearson', not {method!r}.")
    if not isinstance(count, Integral) or int(count) < 2:
        raise InputError(f"{name} must be a whole number of at least 2, not {count!r}.")


def _seed(random_state: int | None) -> int:
    return int(np.random.default_rng(random_state).integers(2**63))


def _sampled(
    pairs: Paired, labels: Any, groups: Any, covariates: pd.DataFrame | None
) -> tuple[Paired, Any, Any, pd.DataFrame | None]:
    """Keep the samples with a known class, and return their data, labels, groups and design.

    A value that is missing in one layer becomes missing in both.
    """
    if labels is not None:
        labels = pairs.per_sample(labels, "labels", allow_nan=True)
        if not (known := known_classes(labels, pairs.samples)).all():
            pairs, labels = pairs.take_samples(np.flatnonzero(known)), labels[known]
    columns = [
        pairs.per_sample(typed_covariate(column), f"the covariate {name!r}")
        for name, column in pd.DataFrame(covariates).items()
    ]
    effects = known_effects(pairs.samples, labels, columns)
    if np.ndim(groups):
        groups = pairs.per_sample(groups, "groups")
    groups = groups_or_patients(groups, pairs.layers(), effects)
    design = design_matrix(pairs.samples, columns) if columns else None
    return pairs.complete(), labels, groups, design


def _study(pairs: Paired, labels: Any, groups: Any, design: Any, method: str) -> _Study:
    classes, names, units = np.zeros(len(pairs.samples), int), [""], np.arange(len(pairs.samples))
    if groups is not None:
        units = np.unique(as_text(groups), return_inverse=True)[1]
    if labels is not None:
        classes, names = class_codes(labels)
    # Without gaps, one row stands for every gene.
    known = to_host(~namespace(pairs.x).isnan(pairs.x if pairs.has_gaps else pairs.x[:1]))
    counts, seen = [], []
    for code, name in enumerate(names):
        own, size = classes == code, len(np.unique(units[classes == code]))
        if size < LEAST_UNITS:
            raise InputError(
                f"A correlation needs {LEAST_UNITS} {'samples' if groups is None else 'groups'}, "
                f"and {f'the class {name!r} has' if name else 'the tables share'} {size}."
                + " If the samples are independent, give --group none."
                * (groups is not None)
            )
        count = np.count_nonzero(known & own, axis=1)
        counts.append(np.broadcast_to(count, len(pairs.genes)))
        if groups is not None:
            order = np.argsort(units, kind="stable")
            starts = np.flatnonzero(np.diff(units[order], prepend=-1))
            count = np.logical_or.reduceat((known & own)[:, order], starts, axis=1).sum(axis=1)
        seen.append(np.broadcast_to(count, len(pairs.genes)))
    kept, usable, ranked = np.ones(len(pairs.genes)), np.array(seen) >= LEAST_UNITS, np.arange(0)
    if design is not None:
        if method == "spearman":
            pairs, ranked = _with_tied_genes_ranked(pairs)
        effects = np.eye(len(names))[classes]
        require_separable(effects, design, "the labels")
        full = np.column_stack([effects, design])
        (x, rank), (y, _) = residuals(pairs.x, full), residuals(pairs.y, full)
        free = np.maximum(known.sum(axis=1) - 2 * len(names), 1)
        kept = (1 - (rank - len(names)) / free).clip(1e-6, 1)
        usable &= (np.array(counts) - 2) * kept >= LEAST_UNITS - 2 - 1e-9
        pairs = replace(pairs, x=x, y=y)
    return _Study(
        pairs, units, classes, names, kept, np.array(counts), np.array(seen), usable, ranked
    )


def _with_tied_genes_ranked(pairs: Paired) -> tuple[Paired, np.ndarray]:
    """Genes with many zeros are ranked first, and get Pearson's r of the ranks' residuals.

    Removing a covariate puts tied values in the covariate's order. Ranking them afterwards would
    turn that order, which both layers share, into a correlation.
    """
    x, y = layers = [to_host(layer).copy() for layer in (pairs.x, pairs.y)]
    at_floor = [(v == np.fmin.reduce(v, axis=1, keepdims=True)).sum(axis=1) for v in layers]
    allowed = np.maximum(MOST_AT_FLOOR * (~np.isnan(x)).sum(axis=1), 2)
    tied = np.flatnonzero(np.maximum(*at_floor) > allowed)
    for layer in layers:
        layer[tied] = pd.DataFrame(layer[tied]).rank(axis=1).to_numpy()
    return replace(pairs, x=x, y=y), tied


def _columns(
    study: _Study, fields: np.ndarray, method: str, grouped: bool, confidence: float
) -> dict[str, Any]:
    """Turn the bootstrap's `fields` into the columns of the table of results.

    With covariates, the residuals were resampled as if they were independent. That understates
    their spread, so the intervals are widened here.
    """
    columns: dict[str, Any] = {}
    widen, estimates, reaches = study.kept**-0.5, [], []
    for code, name in enumerate(study.names):
        r, se, limits, estimate = _unpacked(fields[:, code], study.enough[code])
        estimates.append(estimate)
        z, ends = (np.arctanh(value.clip(-LARGEST_R, LARGEST_R)) for value in (r, limits))
        low, high = np.where(widen > 1, np.tanh(z + widen * (ends - z)), limits)
        se, few = widen * se, (study.seen[code] < FEW_UNITS) | (low == high)
        normal = normal_interval(r, study.seen[code], study.kept, method, confidence)
        low, high = np.where(
            few, [np.fmin(low, normal.low), np.fmax(high, normal.high)], [low, high]
        )
        se = np.where(few, np.fmax(se, normal.se), se)
        reaches.append((r - normal.low, normal.high - r, normal.se, few))
        if grouped:
            p = correlation_p(estimate, study.kept)
        else:
            p = _independent_p(study, code, r, method)
            if len(study.ranked):  # zeros make the spread differ by batch, which misleads t
                p[study.ranked] = np.fmax(p, correlation_p(estimate, study.kept))[study.ranked]
        own = {"n": study.counts[code], "r": r, "se": se, "ci_low": low, "ci_high": high}
        own |= {"p": p, "q": benjamini_hochberg(p)}
        columns |= {f"{key}_{name}" if len(study.names) == 2 else key: v for key, v in own.items()}
    if len(study.names) == 2:
        difference, se, limits, both = _unpacked(fields[:, 2], study.enough[0] & study.enough[1])
        low, high = difference + widen * (limits - difference)
        # Zou's (2007) interval for a difference, from the two classes' own.
        (below0, above0, se0, few0), (below1, above1, se1, few1) = reaches
        few = few0 | few1
        low = np.where(few, np.fmin(low, difference - np.hypot(below1, above0)), low).clip(-2, 2)
        high = np.where(few, np.fmax(high, difference + np.hypot(above1, below0)), high).clip(-2, 2)
        se = np.where(few, np.fmax(widen * se, np.hypot(se0, se1)), widen * se)
        p = difference_p(estimates[0], estimates[1], both, study.kept)
        own = {"se": se, "ci_low": low, "ci_high": high, "p": p, "q": benjamini_hochberg(p)}
        columns |= {"difference": difference} | {f"difference_{k}": v for k, v in own.items()}
        columns["paper_flag"] = abs(difference) > flag_threshold(study.counts.sum(axis=0))
    return columns


def _independent_p(study: _Study, code: int, r: np.ndarray, method: str) -> np.ndarray:
    """Return p-values for independent samples, usually from Student's t.

    Spearman's r gets a permutation p instead if there are few samples or the ranks agree perfectly,
    because t is a poor approximation there.
    """
    df = np.maximum(study.counts[code] - 2, 1) * study.kept
    p: np.ndarray = special.betainc(df / 2, 0.5, (1 - r) * (1 + r))
    if method == "pearson":
        return p

    def rows(layer: Array, genes: np.ndarray) -> np.ndarray:
        return to_host(layer.take(namespace(layer).asarray(genes), axis=0))[
            :, study.classes == code
        ]

    perfect = np.flatnonzero(abs(r) > LARGEST_R)
    few = np.flatnonzero((study.counts[code] <= MOST_PAIRS) & (abs(r) <= LARGEST_R))
    if len(perfect):
        p[perfect] = np.minimum(1, same_order_p(rows(study.pairs.x, perfect)))
    if len(few):
        exact = permutation_p(rows(study.pairs.x, few), rows(study.pairs.y, few))
        # Only t allows for the degrees of freedom that covariates cost.
        p[few] = np.where(study.kept[few] < 1, np.maximum(p[few], exact), exact)
    return p


def _unpacked(fields: np.ndarray, usable: np.ndarray) -> tuple[Any, Any, Any, Estimate]:
    rows = np.where(usable, fields.T, np.nan)
    return rows[0], rows[1], rows[2:4], Estimate(*rows[4:])


def _notes(studies: list[_Study], columns: dict[str, Any], units: str) -> Any:
    few = f"too few {units} with both values"
    reasons = {few: ~studies[0].enough[0], "constant in one layer": np.isnan(columns["r"])}
    if len(studies) == 2:
        reasons[f"{few} in one class"] = ~studies[1].enough.all(axis=0)
        reasons["constant in one layer of one class"] = np.isnan(columns["difference"])
    return np.array(["", *reasons], object)[
        np.select(list(reasons.values()), range(1, len(reasons) + 1))
    ]


def _within_classes(values: np.ndarray, classes: np.ndarray, method: str) -> np.ndarray:
    """Standardise each gene within each class, after ranking it for Spearman's r.

    Samples can then be permuted between the classes even if the classes' means differ.
    """
    scores = np.empty_like(values)
    for own in (classes == 0, classes == 1):
        part = values[:, own]
        if method == "spearman":
            part = pd.DataFrame(part).rank(axis=1).to_numpy()
        part = part - np.nanmin(part, axis=1, keepdims=True)
        spread = np.nanstd(part, axis=1, keepdims=True)
        scores[:, own] = (part - np.nanmean(part, axis=1, keepdims=True)) / np.where(
            spread > 0, spread, np.nan
        )
    return scores
