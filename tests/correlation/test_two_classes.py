import numpy as np
import pytest
from scipy import stats

import gpuomics as go
from gpuomics.stats.correlation import correlation_shift
from gpuomics.stats.rank_tests import median_rank_change, rank_sum_p

methods = pytest.mark.parametrize("method", ["pearson", "spearman"])


def two_classes(sizes, genes, rho=(0.4, 0.4), seed=0, common=0.0):
    """The second class has other means and spreads. `common` makes the genes vary together."""
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], sizes)
    x, noise = rng.normal(size=(2, len(labels), genes)) + common * rng.normal(
        size=(2, len(labels), 1)
    )
    coupling, second = np.array([np.broadcast_to(r, genes) for r in rho])[labels], labels[:, None]
    y = coupling * x + np.sqrt(1 - coupling**2) * noise
    return x * (1 + second) + 3 * second, y + 2 * second, labels


@methods
def test_each_class_and_their_difference(backend, method):
    x, y, labels = two_classes((25, 26), 4, (0.9, -0.5))
    y[:3, 0] = np.nan
    table = go.bootstrap_correlation(x, y, method, 200, labels=labels, backend=backend)
    for code in (0, 1):
        alone = go.bootstrap_correlation(x[labels == code], y[labels == code], method, 2)
        for column in ("n", "r", "p"):
            np.testing.assert_allclose(table[f"{column}_{code}"], alone[column])
    np.testing.assert_allclose(table["difference"], table["r_1"] - table["r_0"])
    np.testing.assert_allclose(table["difference_se"], np.hypot(table["se_0"], table["se_1"]), 0.15)
    assert (
        table["difference"].between(table["difference_ci_low"], table["difference_ci_high"]).all()
    )
    assert table["paper_flag"].all()
    shift = correlation_shift(x, y, labels, method, 199, backend=backend)
    assert shift == pytest.approx((table["difference"].mean(), 0.01))


@methods
@pytest.mark.parametrize("sizes", [(25, 26), (20, 80)])
def test_null_p_values_are_uniform(method, sizes):
    x, y, labels = two_classes(sizes, 5000)
    p = go.bootstrap_correlation(x, y, method, 2, labels=labels)["difference_p"]
    distance = stats.kstest(p, "uniform").statistic
    print(method, sizes, "KS", distance, [(p < level).mean() for level in (0.05, 0.01, 0.001)])
    assert distance < 0.025
    assert 0.04 < (p < 0.05).mean() < 0.06
    assert (p < 0.001).mean() < 0.003


@pytest.mark.slow
@methods
def test_a_few_genes_among_ten_thousand_are_found(method):
    second = np.where(np.arange(10_000) < 5, -0.7, 0.6)
    x, y, labels = two_classes((50, 50), 10_000, (0.6, second))
    q = go.bootstrap_correlation(x, y, method, 2, labels=labels)["difference_q"]
    assert (q[:5] < 0.05).all()
    assert (q[5:] < 0.05).sum() <= 1


@methods
def test_tiny_classes_give_no_false_discoveries(method):
    x, y, labels = two_classes((6, 30), 3000, (0.7, 0.7))
    table = go.bootstrap_correlation(x, y, method, 2, labels=labels)
    assert table["difference_p"].notna().all()
    assert (table["difference_q"] < 0.05).sum() == 0


@pytest.mark.slow
@methods
def test_the_shift_holds_its_level_where_a_test_over_genes_does_not(method):
    ours, over_genes = [], []
    for seed in range(200):
        x, y, labels = two_classes((15, 45), 64, seed=seed, common=0.7)
        ours.append(correlation_shift(x, y, labels, method, 159, n_jobs=1).p)
        r = [stats.pearsonr(x[labels == code], y[labels == code]).statistic for code in (0, 1)]
        over_genes.append(stats.mannwhitneyu(*r).pvalue)
    print(method, "rejected", np.mean(np.array(ours) <= 0.05), np.mean(np.array(over_genes) < 0.05))
    assert np.mean(np.array(ours) <= 0.05) < 0.09
    assert stats.kstest(ours, "uniform").pvalue > 0.01
    assert np.mean(np.array(over_genes) < 0.05) > 0.3


def test_paired_classes_are_resampled_by_patient():
    x, y, _ = two_classes((30, 0), 20)
    noise = 0.05 * np.random.default_rng(1).normal(size=x.shape)
    both = np.vstack([x, x + noise]), np.vstack([y, y])
    labels, patients = np.repeat([0, 1], 30), np.tile(np.arange(30), 2)
    apart, paired = (
        go.bootstrap_correlation(*both, "pearson", 200, labels=labels, groups=groups)
        for groups in (None, patients)
    )
    assert (paired["difference_se"] < 0.2 * apart["difference_se"]).all()
    assert correlation_shift(*both, labels, "pearson", 99, groups=patients).p > 0.05


def test_rank_sum_equals_scipy_and_respects_groups():
    x, _, labels = two_classes((12, 20), 6)
    x = x.round().T
    x[0, :4], x[5] = np.nan, 1.0
    expected = stats.mannwhitneyu(
        x[:5, :12], x[:5, 12:], axis=1, method="asymptotic", nan_policy="omit"
    )
    np.testing.assert_allclose(rank_sum_p(x, labels, np.arange(32)), [*expected.pvalue, np.nan])
    copies = np.random.default_rng(0).normal(size=(2000, 32)).repeat(3, axis=1)
    assert (
        0.03 < (rank_sum_p(copies, labels.repeat(3), np.arange(32).repeat(3)) < 0.05).mean() < 0.07
    )


def test_median_rank_change():
    values = np.array(
        [[1, 1, 9, 9], [2, 2, 2, 2], [3, 3, 3, 3], [4, 4, 4, 4], [0, 0, np.nan, np.nan]]
    )
    change = median_rank_change(values, np.array([0, 0, 1, 1]))
    np.testing.assert_allclose(change, [0.75, -0.25, -0.25, -0.25, np.nan])
