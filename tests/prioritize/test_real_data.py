from dataclasses import replace

import numpy as np
import pytest

import gpuomics as go
from gpuomics.analyses.prioritize.compare import holdout_auc
from gpuomics.analyses.prioritize.lists import Names
from gpuomics.analyses.prioritize.methods import PRESETS, PriorKnowledge, Scorer
from gpuomics.io.annotations.lists import read_identifiers
from gpuomics.stats.calibration import calibration_error
from gpuomics.tables.matrix import Matrix, as_matrix
from tests.prioritize.bags import objective_gaps
from tests.support.commands import gpuomics, read_json, table

pytestmark = [pytest.mark.real_data, pytest.mark.slow]
SEEDS = range(30)  # one holdout's AUC has a standard deviation of 0.015


@pytest.fixture(scope="module")
def matrix(data):
    given = as_matrix(go.read_matrix(data / "prose/coexpression.tsv.gz"), "the matrix")
    return Scorer(PriorKnowledge(given), go.BaggedLinearSVC(), "prose").x


@pytest.fixture(scope="module")
def hela(data):
    files = ("hela_r1_observed.txt", "hela_r1_unobserved.txt", "housekeepers.tsv")
    return [Names(read_identifiers(data / "prose" / name), name) for name in files]


def scored(matrix, hela, preset, seed):
    svm = go.BaggedLinearSVC(**PRESETS[preset], random_state=seed)
    scorer = Scorer(PriorKnowledge(Matrix(None, matrix.features, matrix.samples, "")), svm, "prose")
    scorer.x = matrix  # sorted once for all seeds
    scorer.universe.exclude(hela[2])
    lists = scorer.universe.from_names(*hela[:2], 200)
    return lists, scorer.calibrated("prose", lists.training)


@pytest.mark.parametrize(("preset", "least"), [("paper", 0.885), ("default", 0.915)])
def test_hela(matrix, hela, preset, least):
    runs = [scored(matrix, hela, preset, seed) for seed in SEEDS]
    aucs = [holdout_auc(lists, found.score)[0] for lists, found in runs]
    agreement = np.corrcoef([found.score[0] for _, found in runs]).min()
    error = calibration_error(
        np.concatenate([found.probability[lists.held_out] for lists, found in runs]),
        np.concatenate([lists.labels[lists.held_out] for lists, _ in runs]),
    )
    print(f"{preset}: AUC {np.mean(aucs):.4f} (SD {np.std(aucs, ddof=1):.4f}),", agreement, error)
    assert np.mean(aucs) >= least
    assert agreement >= 0.98
    assert error < 0.03
    np.testing.assert_allclose(
        scored(replace(matrix, values=matrix.values / 100), hela, preset, 0)[1].score,
        runs[0][1].score,
        atol=1e-8,
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_shuffled_lists_give_chance(matrix, hela, preset):
    aucs = []
    for seed in range(4):
        mixed = np.random.default_rng(seed).permutation([*hela[0].names, *hela[1].names])
        lists = [Names(part, "shuffled") for part in np.split(mixed, [len(hela[0].names)])]
        lists, found = scored(matrix, [*lists, hela[2]], preset, seed)
        aucs.append(holdout_auc(lists, found.score)[0])
    print(f"{preset}, shuffled: AUC {np.mean(aucs):.3f}")
    assert abs(np.mean(aucs) - 0.5) < 0.04


@pytest.mark.parametrize(
    "settings",
    [
        PRESETS["paper"],
        {"n_estimators": 20, "loss": "hinge"},
        PRESETS["default"] | {"n_estimators": 1},
    ],
)
def test_each_bag_reaches_liblinears_objective(matrix, hela, settings):
    x, y = matrix.values, matrix.samples.isin(hela[0].names)
    gaps = objective_gaps(go.BaggedLinearSVC(**settings).fit(x, y), x, y)
    print(settings, "largest gap", abs(gaps).max())
    assert abs(gaps).max() < 1e-4


def test_basal_breast_tumours_group_together(data, tmp_path):
    prose, cohort = data / "prose", data / "cptac_brca_prospective"
    options = {
        "--coexpression": prose / "coexpression.tsv.gz",
        "--id-map": prose / "id_map.tsv",
        "--housekeepers": prose / "housekeepers.tsv",
        "--protein": cohort / "protein.tsv.gz",
        "--labels": cohort / "labels.tsv",
        "--label": "pam50",
        "--preset": "paper",
        "--embedding": "pca",
        "--out": tmp_path,
    }
    assert gpuomics("prioritize", *(word for pair in options.items() for word in pair)) == 0
    summary = read_json(tmp_path / "summary.json")
    assert (summary["n_samples"], summary["n_unconverged"]) == (122, 0)
    assert summary["holdout_auc"] > 0.75
    assert table(tmp_path / "grouping.tsv").loc["Basal", "neighbours_alike"] > 0.7
