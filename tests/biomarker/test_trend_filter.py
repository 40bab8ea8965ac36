from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import lsq_linear

import gpuomics as go
from gpuomics.backend import get_backend
from gpuomics.kernels.trend.solve import solve, sort_points
from gpuomics.kernels.trend.tune import SHARES
from gpuomics.stats.splits import assign_folds
from gpuomics.stats.trend import trend_filter, trend_filter_path

cases = pytest.mark.parametrize("case", ["kink25", "linear26", "wave60"])


def golden(name, case):
    return pd.read_csv(Path(__file__).parent / f"golden/{name}.tsv", sep="\t", index_col=0).loc[
        case
    ]


def naive_fit(x, y, penalty):
    """The dual as bounded least squares, on merged ties."""
    positions, place, weights = np.unique(x, return_inverse=True, return_counts=True)
    means, root = np.bincount(place, y) / weights, np.sqrt(weights)
    if len(positions) < 3:
        return means[place]
    bends = np.diff(np.diff(np.eye(len(positions)), axis=0) / np.diff(positions)[:, None], axis=0)
    dual = lsq_linear(
        bends.T / root[:, None], means * root, (-penalty, penalty), "bvls", tol=1e-15, max_iter=1000
    ).x
    return (means - bends.T @ dual / weights)[place]


@cases
def test_fits_equal_genlasso(backend, case):
    points, fits, summary = (golden(name, case) for name in ("input", "fits", "summary"))
    penalties = [0.01, 0.1, 0.5, 2, 10, 1000, summary["lambda_min"], summary["lambda_1se"]]
    x, y = points[["x"]].to_numpy(), points[["y"]].to_numpy()
    found = trend_filter_path(x, y, penalties, backend=backend)[:, :, 0].T
    print(case, abs(found - fits.iloc[:, 1:].to_numpy()).max())
    np.testing.assert_allclose(found, fits.iloc[:, 1:], rtol=0, atol=1e-8)


@cases
def test_genlassos_folds_give_its_errors(case):
    points, path = golden("input", case), golden("path_cv", case)
    x, y = (points[name].to_numpy(copy=True)[None] for name in "xy")
    folds = np.r_[5, np.arange(x.size - 2) % 5, 5]
    penalties = path["lambda"].to_numpy(copy=True)[None]
    problem = get_backend("numpy"), sort_points(np, x, y), penalties, False
    fits, straight = solve(*problem, folds, 5)[0], solve(*problem)[1]
    errors = [((fits[0] - y)[:, folds == fold] ** 2).mean(axis=1) for fold in range(5)]
    np.testing.assert_allclose(np.mean(errors, axis=0), path["cv_err"], atol=1e-8)
    assert straight[0] == pytest.approx(golden("summary", case)["lambda_max"])


@pytest.mark.parametrize("seed", range(4))
def test_ties_gaps_and_degenerate_curves_equal_a_naive_solver(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 12, (16, 30)).astype(float), rng.integers(0, 3, (16, 30)).astype(float)
    x[:, 10:] = rng.lognormal(size=(16, 20)).round(3)
    x[:, 0], x[:, 1], y[:, 2], y[:, 3], y[:, 4] = (
        1,
        np.arange(16) % 2,
        5,
        2 * x[:, 3],
        abs(x[:, 4] - 5),
    )
    y[rng.random(y.shape) < 0.1] = np.nan
    penalties = [0.003, 5, 0.5, 1, 100]
    fits = trend_filter_path(x, y, [*penalties, 0, np.inf])
    assert np.isfinite(fits[:, ~np.isnan(y)]).all()
    for gene, known in enumerate(~np.isnan(y.T)):
        for fit, penalty in zip(fits, penalties, strict=False):
            expected = naive_fit(x[known, gene], y[known, gene], penalty)
            np.testing.assert_allclose(fit[known, gene], expected, atol=1e-7)


def test_large_values_and_almost_tied_positions():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 10, (30, 200)).astype(float), rng.normal(size=(30, 200))
    expected = trend_filter_path(x, y, [0.1, 1])
    np.testing.assert_allclose(
        trend_filter_path(x + 1e9, y + 1e9, [0.1, 1]) - 1e9, expected, atol=1e-5
    )
    for gap in (1e-13, 1e-9, 1e-7):
        nudged = x + gap * rng.normal(size=x.shape)
        np.testing.assert_allclose(trend_filter_path(nudged, y, [0.1, 1]), expected, atol=1e-4)


def test_cross_validation_takes_the_largest_penalty_within_one_error(backend):
    points = golden("input", "wave60").sample(frac=1, random_state=0)
    x, y = points[["x"]].to_numpy(), points[["y"]].to_numpy()
    trends, folds = trend_filter(x, y, backend=backend), assign_folds(pd.RangeIndex(60), 5, 0)
    predicted = np.empty((len(SHARES), 60))
    for fold in range(5):
        a, b = x[folds != fold, 0], y[folds != fold, 0]
        residual = b - np.polyval(np.polyfit(a, b, 1), a)
        straight = abs(np.maximum(a[:, None] - a, 0) @ residual).max()
        ends = np.sort(np.r_[a, a.min() - np.ptp(a) / 4, a.max() + np.ptp(a) / 4])
        for row, fit in zip(
            predicted, trend_filter_path(a[:, None], b[:, None], SHARES * straight), strict=True
        ):
            fit = fit[np.argsort(a), 0]
            beyond = (fit[-1] - fit[0]) / 4
            row[folds == fold] = np.interp(
                x[folds == fold, 0], ends, np.r_[fit[0] - beyond, fit, fit[-1] + beyond]
            )
    squares = (predicted - y.T) ** 2
    best = squares[squares.mean(axis=1).argmin()]
    chosen = np.argmax(squares.mean(axis=1) <= best.mean() + best.std(ddof=1) / 60**0.5)
    np.testing.assert_allclose(trends.held_out[0], predicted[chosen])
    assert trends.penalty[0] == pytest.approx(
        SHARES[chosen] * golden("summary", "wave60")["lambda_max"]
    )
    np.testing.assert_allclose(trends.fitted, trend_filter_path(x, y, trends.penalty)[0])


def test_predictions_level_off_beyond_the_range(backend):
    x = pd.DataFrame({"b": np.arange(9.0), "a": np.arange(9.0)[::-1]}, list("ihgfedcba"))
    trends = trend_filter(x, 2 * x, backend=backend)
    pd.testing.assert_frame_equal(trends.fitted, 2 * x)
    new = pd.DataFrame({"a": [-100, -1, 3.5, 9, 100, np.nan]})
    np.testing.assert_allclose(trends.predict(new, backend)["a"], [-4, -2, 7, 18, 20, np.nan])


def test_a_negative_penalty_is_refused():
    with pytest.raises(go.InputError, match="from 0 up"):
        trend_filter_path(np.eye(3), np.eye(3), [-1])


@pytest.mark.parametrize("noise", [0, 1e-3, 1])
def test_long_curves_meet_the_conditions_of_the_optimum(noise):
    """Smooth ones make bold steps cycle."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=(1500, 20)), axis=0)
    y = np.where(np.arange(20) % 2, abs(x), np.sin(2 * x)) + noise * rng.normal(size=x.shape)
    penalties, gaps = np.geomspace(100, 0.01, 9), np.diff(x, axis=0)
    for fit, penalty in zip(trend_filter_path(x, y, penalties), penalties, strict=True):
        summed = np.cumsum(y - fit, axis=0)
        dual = np.cumsum(gaps * summed[:-1], axis=0)
        bends = np.diff(np.diff(fit, axis=0) / gaps, axis=0)
        assert abs(np.r_[summed[-1], dual[-1]]).max() < 1e-7
        assert abs(dual).max() < penalty + 1e-7
        bent = abs(bends) > 1e-5
        np.testing.assert_allclose(dual[:-1][bent], penalty * np.sign(bends[bent]), atol=1e-7)
