"""Whether one model predicts many proteins better than another."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from gpuomics.errors import InputError
from gpuomics.stats.metrics import LEAST_SCORED, mean_of_known, pearson

RESAMPLES = 1000
_AT_ONCE = 100


def compare_models(
    observed: np.ndarray,
    predicted: Mapping[str, np.ndarray],
    folds: list[np.ndarray],
    patients: np.ndarray,
    seed: int,
) -> pd.DataFrame:
    """The first model's gain in mean r over each other one, with 95% intervals.

    Arrays are samples x proteins, and `folds` lists each fold's rows. The paper's interval
    resamples proteins, which are not independent, so it is too narrow. The other resamples
    `patients` (a code per sample) within folds, the same for both models, and gives the p-value.
    Both take the fitted models as given.
    """
    rng = np.random.default_rng(seed)
    weights = [_resampled(rng, patients[rows]) for rows in folds]
    by_fold, resampled = {}, {}
    for name, values in predicted.items():
        by_fold[name] = np.array([pearson(observed[rows], values[rows]) for rows in folds])
        each = [
            _mean_r(observed[rows], values[rows], w) for rows, w in zip(folds, weights, strict=True)
        ]
        resampled[name] = np.array([mean_of_known(means) for means in np.transpose(each)])
    first, *others = predicted
    freedom = max(1, len(np.unique(patients)) - len(folds))
    rows = {}
    for name in others:
        gains = by_fold[first] - by_fold[name]
        gain = mean_of_known(np.array([mean_of_known(fold) for fold in gains]))
        by_protein = np.array([mean_of_known(protein) for protein in gains.T])
        by_protein = np.sort(by_protein[~np.isnan(by_protein)])
        if not len(by_protein):
            raise InputError(
                f"No protein has {LEAST_SCORED} values in any fold, so models cannot be compared. "
                "Use fewer folds."
            )
        drawn = [rng.choice(by_protein, len(by_protein)).mean() for _ in range(RESAMPLES)]
        by_gene = gain - by_protein.mean() + np.quantile(drawn, [0.025, 0.975])
        error = np.nanstd(resampled[first] - resampled[name], ddof=1)
        reach = stats.t.ppf(0.975, freedom) * error
        rows[name] = {
            "mean_pearson": mean_of_known(np.array([mean_of_known(f) for f in by_fold[name]])),
            "gain": gain,
            "patients_low": gain - reach,
            "patients_high": gain + reach,
            "p": 2 * stats.t.sf(abs(gain) / error, freedom) if error > 0 else 1.0,
            "genes_low": by_gene[0],
            "genes_high": by_gene[1],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("compared_with")


def _resampled(rng: np.random.Generator, patients: np.ndarray) -> np.ndarray:
    """Resamples x samples: how often each sample's patient was drawn."""
    codes, names = pd.factorize(patients)
    return rng.multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)[:, codes]


def _mean_r(observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of `weights`, the mean over proteins of the weighted correlation."""
    known = ~(np.isnan(observed) | np.isnan(predicted))
    scored = known.sum(axis=0) >= LEAST_SCORED
    if not scored.any():
        return np.full(len(weights), np.nan)
    known = known[:, scored]
    x, y = (np.where(known, side[:, scored], np.nan) for side in (observed, predicted))
    x, y = (np.nan_to_num(side - np.nanmean(side, axis=0)) for side in (x, y))
    moments, means = (known.astype(float), x, y, x * x, y * y, x * y), []
    for start in range(0, len(weights), _AT_ONCE):
        n, sx, sy, xx, yy, xy = (weights[start : start + _AT_ONCE] @ moment for moment in moments)
        spread = (n * xx - sx**2) * (n * yy - sy**2)
        varying = spread > 1e-12 * n * n * xx * yy
        means.append(((n * xy - sx * sy) / np.sqrt(np.where(varying, spread, np.inf))).mean(axis=1))
    return np.concatenate(means)
