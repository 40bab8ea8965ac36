import numpy as np
import pandas as pd

from gpuomics.stats.splits import assign_folds, held_out


def test_folds_are_even_and_keep_groups_together():
    samples = pd.Index([f"s{n}" for n in range(77)])
    assert sorted(np.bincount(assign_folds(samples, 5, 0))) == [15, 15, 15, 16, 16]
    assert (assign_folds(samples, 5, 0) != assign_folds(samples, 5, 1)).any()
    patients = pd.Series(np.arange(77) // 3)
    folds = pd.Series(assign_folds(samples, 5, 0, patients))
    assert (folds.groupby(patients).nunique() == 1).all()
    assert np.ptp(np.bincount(folds)) <= 3


def test_classes_are_spread_evenly_whatever_the_order():
    samples, classes = (
        pd.Index([f"s{n}" for n in range(77)]),
        np.repeat(list("abcd"), [40, 23, 13, 1]),
    )
    folds = assign_folds(samples, 5, 0, classes=classes)
    counts = pd.crosstab(folds, classes)
    assert (counts.max() - counts.min()).max() == 1
    assert np.ptp(counts.sum(axis=1)) == 1
    assert (assign_folds(samples[::-1], 5, 0, classes=classes[::-1]) == folds[::-1]).all()

    test = held_out(samples, 0.2, 0, classes=classes)
    assert "".join(classes[test]) == "a" * 8 + "b" * 5 + "c" * 3
    assert (held_out(samples[::-1], 0.2, 0, classes=classes[::-1]) == test[::-1]).all()
    assert (held_out(samples, 0.2, 0, classes=classes, draw=1) != test).any()
    patients = np.arange(77) // 3
    by_patient = pd.Series(held_out(samples, 0.2, 0, patients, classes)).groupby(patients)
    assert (by_patient.nunique() == 1).all()
    assert 4 <= by_patient.first().sum() <= 7
