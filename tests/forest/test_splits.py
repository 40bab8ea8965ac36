"""Every split is the best that a naive search finds."""

import numpy as np
import pytest

from tests.support.naive_trees import grow_and_check


def awkward_features(rng, samples, features):
    x = rng.normal(size=(samples, features))
    kind = rng.integers(7, size=features)
    x[:, kind == 0] = x[:, kind == 0].round()
    x[:, kind == 1] = x[:, kind == 1] > 1
    x[:, kind == 2] = 3.0
    x[:, kind == 3] = 1e9 + x[:, kind == 3] * 1e-3  # float32 would merge these
    x[:, kind == 4] = 1 + np.spacing(1.0) * rng.integers(4, size=(samples, (kind == 4).sum()))
    return x


def awkward_targets(rng, x):
    noise = rng.normal(size=len(x))
    outlier = np.where(np.arange(len(x)) == 0, 1e9, noise)
    sparse = np.where(rng.random(len(x)) < 0.6, np.nan, noise)
    columns = [noise, 1e12 + noise, 1e-30 * noise, 1e30 * noise, outlier, sparse, noise.round()]
    columns += [rng.standard_cauchy(len(x)), noise + 3 * x[:, -1], np.full(len(x), 0.1)]
    return np.column_stack([*columns, np.full(len(x), np.nan)])


@pytest.mark.parametrize("seed", range(14))
def test_awkward_inputs(backend, seed):
    rng = np.random.default_rng(seed)
    samples = [2, 3, 5, 9, 20, 47, 77][seed % 7]
    x = awkward_features(rng, samples, int(rng.choice([1, 7, 150, 900])))
    options = {"leaf": int(rng.choice([1, 1, 2, 5])), "bootstrap": bool(seed % 3)}
    grow_and_check(backend, x, awkward_targets(rng, x), trees=2, **options)


@pytest.mark.parametrize(("samples", "features"), [(400, 500), (5000, 120), (20000, 30)])
def test_many_samples(backend, samples, features):
    rng = np.random.default_rng(samples)
    x = awkward_features(rng, samples, features)
    assert grow_and_check(backend, x, awkward_targets(rng, x), trees=1, depth=3) > 40


def test_near_ties_are_not_lost_to_the_screen(backend):
    """Features that are almost copies give gains closer than the screen can tell apart."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(1500, 1))
    x = signal + 0.003 * rng.normal(size=(1500, 400))
    assert grow_and_check(backend, x, signal + rng.normal(size=(1500, 4)), depth=2) == 36


@pytest.mark.parametrize("features", [1, 12, 200])
def test_drawn_features(backend, features):
    rng = np.random.default_rng(features)
    x = awkward_features(rng, 260, 600)
    y = awkward_targets(rng, x)[:, [0, 5, 6]]
    assert grow_and_check(backend, x, y, trees=1, features=features, leaf=2) > 100


def test_a_cut_without_gain_is_still_made(backend):
    """As in scikit-learn: exclusive-or needs it."""
    x = np.tile(np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), (10, 200))
    y = (x[:, :1] != x[:, 1:2]).astype(float)
    assert grow_and_check(backend, x, y, trees=2, bootstrap=False) == 6


def test_constant_features_make_a_leaf(backend):
    y = np.arange(30.0)[:, None]
    assert grow_and_check(backend, np.ones((30, 500)), y) == 0


@pytest.mark.parametrize(("samples", "leaf"), [(257, 1), (700, 9), (3000, 40)])
def test_bins_of_rank_hide_no_cut(backend, samples, leaf):
    """Ties that span bins, outliers at a bin's edge, and leaves that end inside one."""
    rng = np.random.default_rng(samples)
    x = awkward_features(rng, samples, 9)
    x[:, 0] = (x[:, 0] + 8 * rng.normal(size=samples)).round()
    y = awkward_targets(rng, x)[:, [0, 4, 5, 7, 8]]
    assert grow_and_check(backend, x, y, trees=1, depth=6, leaf=leaf) > 50
