import numpy as np
import pytest
from sklearn import metrics

from gpuomics.stats import classification as scores


@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_a_stack_of_predictions_is_scored_as_scikit_learn_does(n_classes):
    rng = np.random.default_rng(n_classes)
    true = rng.permutation(np.arange(90) % n_classes)
    guesses = rng.integers(n_classes, size=(5, 90))
    predicted = np.where(rng.random((5, 90)) < np.linspace(0, 1, 5)[:, None], true, guesses)
    predicted[1] = 0
    stack = scores.confusion_matrix(true, predicted, n_classes)
    for row, called in enumerate(predicted):
        np.testing.assert_array_equal(stack[row], metrics.confusion_matrix(true, called))
        each = [metrics.matthews_corrcoef(true == k, called == k) for k in range(n_classes)]
        options = {"average": None, "zero_division": np.nan}
        for ours, theirs in [
            (scores.mcc, metrics.matthews_corrcoef(true, called)),
            (scores.class_mcc, each),
            (scores.accuracy, metrics.accuracy_score(true, called)),
            (scores.recall, metrics.recall_score(true, called, **options)),
            (scores.precision, metrics.precision_score(true, called, **options)),
        ]:
            np.testing.assert_allclose(ours(stack)[row], theirs, atol=1e-14)


def test_samples_without_a_prediction_are_not_counted():
    confusion = scores.confusion_matrix(np.array([0, 1, 1]), np.array([0, -1, 0], np.int8), 2)
    assert confusion.tolist() == [[1, 0], [1, 0]]


def test_auc_and_roc_curve_handle_ties_and_missing_scores():
    rng = np.random.default_rng(0)
    positive = rng.random(80) < 0.3
    values = (rng.normal(size=(3, 80)) + positive).round(1)
    values[1, :9] = np.nan
    for found, row in zip(scores.auc(positive, values), values, strict=True):
        pair = positive[~np.isnan(row)], row[~np.isnan(row)]
        assert found == pytest.approx(metrics.roc_auc_score(*pair), abs=1e-14)
        expected = metrics.roc_curve(*pair, drop_intermediate=False)[:2]
        np.testing.assert_allclose(scores.roc_curve(positive, row), expected)
    assert scores.auc(np.array([1, 0, 0]), np.array([np.inf, np.nan, 0])) == 1
    assert np.isnan(scores.auc(np.ones(3), np.arange(3.0)))


@pytest.mark.parametrize(("samples", "right"), [(12, 0.9), (200, 0.6)])
def test_the_interval_covers_the_true_mcc(samples, right):
    """With equal classes, a classifier that else guesses has an MCC of `right`."""
    rng, true, ends = np.random.default_rng(0), np.arange(samples) % 3, []
    for seed in range(200):
        called = np.where(rng.random(samples) < right, true, rng.integers(3, size=samples))
        units = scores.confusion_matrix(true[:, None], called[:, None], 3)
        ends.append(scores.mcc_interval(units, seed, 400))
    low, high = np.transpose(ends)
    assert ((low < right) & (right < high)).mean() >= 0.92
    assert (high - low).mean() < 2.8 / np.sqrt(samples)
