"""Genes with few samples, or with many zeros, must not look surer than they are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpuomics as go


def correlated(n, r, genes=2000):
    x, noise = np.random.default_rng(n).normal(size=(2, n, genes))
    return x, r * x + np.sqrt(1 - r**2) * noise


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("n", [5, 8, 15, 29])
def test_intervals_hold_their_level(method, n):
    found = go.bootstrap_correlation(*correlated(n, 0.5), method, 400)
    truth = 0.5 if method == "pearson" else 6 / np.pi * np.arcsin(0.25)
    held = ((found["ci_low"] <= truth) & (truth <= found["ci_high"])).mean()
    print(f"{method}, {n} samples: {held:.1%}")
    assert 0.94 < held < 0.998


def test_so_do_those_of_a_difference():
    found = go.bootstrap_correlation(*correlated(12, 0.8), "spearman", 400, labels=[0, 1] * 6)
    assert ((found["difference_ci_low"] < 0) & (found["difference_ci_high"] > 0)).mean() > 0.95


def test_a_gene_of_five_samples_does_not_lead():
    rna, protein = (pd.DataFrame(layer).add_prefix("g") for layer in correlated(60, 0.7, 30))
    protein["g0"] = rna["g0"][:5]
    result = go.correlate(rna, protein, resamples=200)
    gene = result.tables["correlations"].loc["g0"]
    assert gene["r"] == pytest.approx(1)
    assert 0 < gene["ci_low"] < 0.3
    assert "g0" not in next(iter(result.excerpts.values())).index


def test_zeros_that_follow_a_batch_pass_for_no_correlation():
    batch = pd.DataFrame({"batch": np.arange(60) % 3})
    x, y = (np.maximum(layer + batch.to_numpy() - 1, 0) for layer in correlated(60, 0))
    found = go.bootstrap_correlation(x, y, "spearman", 20, covariates=batch)
    print(f"null p under 0.05: {(found['p'] < 0.05).mean():.1%}")
    assert (found["p"] < 0.05).mean() < 0.058
    assert abs(found["r"].mean()) < 0.01
    ranks = pd.DataFrame({"x": x[:, 0], "y": y[:, 0]}).rank()
    left = ranks - ranks.groupby(batch["batch"]).transform("mean")
    assert_allclose(found["r"][0], left["x"].corr(left["y"]))
