"""Moderated t-tests where patients have several samples."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpuomics as go
from gpuomics import engine
from gpuomics.stats.differential import cohort_tests
from gpuomics.stats.prefilter import Prefilter, SideData, prefilter_job
from gpuomics.tables.matrix import as_matrix


@pytest.fixture
def study(golden):
    return golden("patients/input.tsv.gz").T, golden("patients/labels.tsv")


def assert_is_limmas(found, golden, design, tolerance):
    expected = golden("patients/tests.tsv.gz").query("design == @design")
    found = found[found["comparison"].isin(expected["comparison"])]
    assert [*found["comparison"].items()] == [*expected["comparison"].items()]
    columns = ["log2_fold_change", "t", "p"], ["logFC", "t", "P.Value"]
    assert_allclose(found[columns[0]], expected[columns[1]], tolerance, tolerance)
    return expected


def test_the_block_model_is_limmas(backend, golden, study):
    result = go.differential(*study, label="class", covariate="purity", backend=backend)
    expected = assert_is_limmas(result.tables["tests"], golden, "block", 1e-4)
    correlation = expected["correlation"].iloc[0]
    assert result.summary["patient_correlation"] == pytest.approx(correlation, abs=1e-4)
    assert "21 samples come from 12 patients" in result.answer


def test_replicates_are_averaged_as_limma_does(backend, golden, study):
    x, labels = study
    found = go.moderated_t(x, labels["class"].str[:4], groups=labels["patient"], backend=backend)
    assert_is_limmas(found, golden, "averaged", 1e-10)


def test_pairs_are_tested_as_limma_does(backend, golden, study):
    x, labels = study
    labels = labels[labels["patient"].duplicated(keep=False)]
    result = go.differential(x, labels, label="time", backend=backend)
    assert_is_limmas(result.tables["tests"], golden, "paired", 1e-10)
    assert "paired test" in result.answer


def test_a_trait_of_the_patient_changes_no_paired_test(study):
    x, labels = study
    labels = labels[labels["patient"].duplicated(keep=False)]
    labels = labels.assign(age=labels["patient"].str[1:].astype(int) * 3.7 + 30)
    one, other = (go.differential(x, labels, label="time", covariate=c) for c in (None, "age"))
    assert_allclose(one.tables["tests"]["t"], other.tables["tests"]["t"], 1e-9)


@pytest.mark.parametrize("heading", ["line", "patient"])
def test_a_nested_design_tests_what_it_can(study, heading):
    x, labels = study
    labels = labels.rename(columns={"patient": heading})
    result = go.differential(x.iloc[:, :60], labels, label="class", covariate=heading)
    tests = result.tables["tests"]
    tested = tests.dropna(subset="t")
    assert set(tested["comparison"]) == {"sickpre-sickpost", "wellpre-wellpost"}
    assert tests["note"][tests["t"].isna()].str.contains("confounded").all()
    assert "4 comparison(s) could not be tested" in result.answer
    changes = x["g001"].groupby([labels[heading], labels["time"]]).mean().unstack()
    expected = (changes["pre"] - changes["post"])[:6].mean()
    assert tested.loc["g001", "log2_fold_change"].iloc[0] == pytest.approx(expected)


def test_replicates_from_different_batches_are_fitted_by_their_means(backend):
    rng, patient = np.random.default_rng(0), np.arange(48) // 2
    x = rng.normal(size=(24, 30))[patient] + 0.02 * rng.normal(size=(48, 30))
    x[rng.random(x.shape) < 0.2] = np.nan
    batch = pd.Series(rng.integers(3, size=48), name="batch", dtype="category")
    tests = cohort_tests(
        as_matrix(x, "x"), patient % 2, [batch], None, backend, groups=pd.Series(patient)
    )
    design = np.column_stack([patient % 2, np.eye(3)[batch]])
    for feature, values in enumerate(x.T):
        means = pd.DataFrame(np.column_stack([design, values])).dropna()
        means = means.groupby(patient[means.index]).mean().to_numpy()
        inverse = np.linalg.pinv(means[:, :-1])[0]
        error = np.linalg.norm(inverse) * tests.posterior_variance[feature] ** 0.5
        assert tests.residual_df[feature] == len(means) - 4
        assert_allclose(tests.t[0, feature], inverse @ means[:, -1] / error, 1e-8)


def test_one_patient_per_class_is_refused(study):
    x, labels = study
    labels = labels.assign(health=labels["class"].str[:4])
    with pytest.raises(go.InputError, match='group="none"'):
        go.differential(x, labels, label="health", group="health")


@pytest.mark.parametrize("label", ["class", "time", "health"])
def test_each_splits_prefilter_knows_only_its_patients(backend, study, label):
    x, labels = study
    labels = labels.assign(health=labels["class"].str[:4])
    codes, rule = pd.factorize(labels[label], sort=True)[0], Prefilter(0.3, 0, top=8, least=4)
    training = np.array([~labels["patient"].isin(out) for out in (["p01", "p09"], ["p05"])])
    job = prefilter_job(
        as_matrix(x, "x"), codes, training, rule, SideData(groups=labels["patient"])
    )
    for kept, own in zip(engine.run(job, backend)["kept"], training, strict=True):
        tests = cohort_tests(as_matrix(x[own], "x"), codes[own], groups=labels["patient"])
        assert (kept == rule.choose(tests.log2_fold_change, tests.p, tests.q)[0].any(axis=0)).all()
