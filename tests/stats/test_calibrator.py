import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from gpuomics.stats.calibrator import Calibrator, class_shares, cross_calibrated


def draw(rng, probabilities):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)


def test_two_unequal_classes_get_platts_probabilities():
    rng = np.random.default_rng(0)
    codes = (rng.random(5000) < 0.2).astype(int)
    margin = 40 * (rng.normal(size=5000) + 1.5 * codes)
    scores = margin[:, None] * [-1, 1]
    found = Calibrator.of(scores, codes, class_shares(codes)).probabilities(scores)
    peer = LogisticRegression(C=1e9, tol=1e-10).fit(margin[:, None], codes)
    np.testing.assert_allclose(found, peer.predict_proba(margin[:, None]), atol=0.005)


def test_the_temperature_of_several_classes_is_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 4))
    codes = draw(rng, softmax(2 * scores, axis=1))
    assert Calibrator.of(scores, codes, np.full(4, 0.25)).slope == pytest.approx(2, rel=0.06)


@pytest.mark.parametrize("scores", [[[0, 0]], [[np.nan, np.nan]], [[-1, 1], [1, -1], [1, -1]]])
def test_constant_missing_or_backward_scores_give_the_class_shares(scores):
    codes = np.tile([0, 1, 1], 20)
    calibrator = Calibrator.of(np.resize(scores, (60, 2)) * 1.0, codes, class_shares(codes))
    np.testing.assert_allclose(calibrator.probabilities(np.eye(2)), [[1 / 3, 2 / 3]] * 2, atol=1e-3)


@pytest.mark.parametrize(("size", "low", "high"), [(6, 0.6, 0.9), (200, 0.99, 0.9999)])
def test_flawless_scores_earn_certainty_only_with_samples(size, low, high):
    codes = np.arange(size) % 2
    calibrator = Calibrator.of(np.eye(2)[codes], codes, class_shares(codes))
    assert low < calibrator.probabilities(np.eye(2))[0, 0] < high


def test_repeats_of_a_sample_count_once():
    codes = np.arange(12) % 2
    scores = np.eye(2)[codes] + np.random.default_rng(0).normal(0, 0.3, (12, 2))
    once, shares = Calibrator.of(scores, codes, np.full(2, 0.5)), np.full(2, 0.5)
    often = Calibrator.of(scores.repeat(10, 0), codes.repeat(10), shares, np.full(120, 0.1))
    assert often.slope == pytest.approx(once.slope)


def test_a_folds_labels_do_not_reach_its_own_probabilities():
    codes, fold_of, shares = np.arange(40) % 2, np.arange(40) // 10, np.full(2, 0.5)
    scores = np.eye(2)[codes] + np.random.default_rng(0).normal(0, 0.3, (40, 2))
    flipped = np.where(fold_of == 0, 1 - codes, codes)
    one, other = (cross_calibrated(scores, y, shares, fold_of) for y in (codes, flipped))
    np.testing.assert_array_equal(one[:10], other[:10])
    assert abs(one[10:] - other[10:]).max() > 0.1
