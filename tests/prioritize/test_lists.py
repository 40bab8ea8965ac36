import numpy as np
import pandas as pd
import pytest

import gpuomics as go
from gpuomics.analyses.prioritize.lists import Names, Universe
from gpuomics.tables.matrix import as_matrix

PROTEINS = pd.Index([f"P{number:03}" for number in range(200)])


def names(start, stop):
    return Names(list(PROTEINS[start:stop]), f"list{start}")


def members(lists, label, row=0):
    return np.flatnonzero(lists.labels[row] == label).tolist()


@pytest.fixture
def universe():
    return Universe(PROTEINS, "matrix", 0)


@pytest.fixture
def protein():
    """The first 60 proteins in rising order, 20 that are missing, and a sample with nothing."""
    values = np.r_[np.arange(60.0) + 1, np.full(20, np.nan)]
    return pd.DataFrame([values, values * np.nan], ["a", "empty"], PROTEINS[:80])


def test_housekeepers_join_neither_class_and_overlaps_are_observed(universe):
    universe.exclude(Names(["P000", "P099", "ACTB"], "hk"))
    lists = universe.from_names(names(0, 50), names(45, 100), 200)
    assert (members(lists, 1), members(lists, 0)) == (list(range(1, 50)), list(range(50, 99)))
    assert np.bincount(lists.labels[lists.held_out]).tolist() == [12, 12]
    assert (lists.training[lists.held_out] == -1).all()
    assert len(universe.dropped.table()) == 2 + 5


def test_sampled_negatives_are_never_detected_or_housekeepers(universe):
    universe.exclude(names(40, 150))
    lists = universe.from_names(names(0, 45), None, 3)
    assert len(members(lists, 0)) == 40
    assert min(members(lists, 0)) >= 150
    assert lists.held_out.sum() == 6


def test_the_three_rules(universe, protein):
    p1, p2, detected = (
        universe.from_matrix(as_matrix(protein, "file"), rule, 10, 0)
        for rule in ("p1", "p2", "detected")
    )
    assert members(p1, 1) == members(p2, 1) == list(range(50, 60))
    assert members(p1, 0) == list(range(10))
    assert members(p2, 0) == [*range(10), *range(60, 80)]
    assert members(detected, 1) == list(range(60))
    assert len(members(detected, 0)) == 60
    assert list(p1.samples) == ["a"]
    assert "empty" in universe.dropped.table().index


def test_ratios_are_ranked_and_zero_intensities_are_undetected(universe, protein):
    ratios = universe.from_matrix(as_matrix(protein - 30, "file"), "auto", 1000, 0)
    assert (ratios.rule, members(ratios, 1)) == ("p1", list(range(40, 60)))
    zeros = universe.from_matrix(as_matrix(protein.fillna(0), "file"), "auto", 1000, 0)
    assert (zeros.rule, members(zeros, 1)) == ("detected", list(range(60)))


def test_dropout_keeps_the_holdout_and_makes_no_new_negatives(universe):
    lists = universe.from_names(names(0, 80), names(80, 200), 10)
    trained = np.flatnonzero(lists.training[0] == 1)
    for abundance in (None, np.arange(200.0)[None]):
        fewer = universe.thinned(lists, 20, abundance)
        assert np.bincount(fewer.training[fewer.training >= 0]).tolist() == [20, 20]
        assert (fewer.labels == lists.labels)[(fewer.labels >= 0) | lists.held_out].all()
    assert (np.flatnonzero(fewer.training[0] == 1) == trained[-20:]).all()


@pytest.mark.parametrize("given", [["TP53", "MYC"], ["TP53", "P007"]])
def test_lists_that_do_not_match_show_both_sides(universe, given):
    with pytest.raises(go.InputError, match=r"seen.txt has 'TP53'.*matrix has 'P000'.*--id-map"):
        universe.from_names(Names(given, "seen.txt"), None, 200)


def test_an_imputed_cohort_is_ranked_so_that_its_samples_differ(universe):
    complete = pd.DataFrame(np.random.default_rng(0).normal(25, 2, (3, 90)), columns=PROTEINS[:90])
    lists = universe.from_matrix(as_matrix(complete, "file"), "auto", 1000, 0)
    assert lists.rule == "p1"
    assert members(lists, 1, 0) != members(lists, 1, 1)
    assert universe.from_matrix(as_matrix(complete[:1], "file"), "auto", 1000, 0).rule == "detected"
