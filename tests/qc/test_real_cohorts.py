"""`qc` on four paired cohorts. With `pytest -s`, this prints the figures in docs/qc.md."""

from collections import Counter

import numpy as np
import pytest

import gpuomics as go
from tests.support.faults import KINDS, plant

pytestmark = [pytest.mark.real_data, pytest.mark.filterwarnings("ignore::UserWarning")]
COHORTS = ["tcga_brca", "cptac_coad", "tcga_ov_panel", "cptac_lscc_panel"]
ROUNDS = 5


def layers_of(folder):
    return [go.read_matrix(folder / f"{name}.tsv.gz", log=True) for name in ("rna", "protein")]


def flags_of(layers):
    flags = go.qc(*layers, quiet=True).tables["samples"]["flag"]
    return flags[flags != ""]


@pytest.mark.parametrize("cohort", COHORTS)
def test_faults_in_a_tenth_of_the_samples_are_found(data, cohort):
    layers, rng = layers_of(data / cohort), np.random.default_rng(0)
    before = flags_of(layers)
    print(cohort, before.to_dict())
    for kind in KINDS:
        found, false = [], 0
        for _ in range(ROUNDS):
            planted, faulty = plant(layers, kind, len(layers[0]) // 10, rng, before.index)
            flags = flags_of(planted)
            found += [flags.get(sample, "") for sample in faulty]
            false += len(flags.index.difference([*faulty, *before.index]))
        print(" ", kind, Counter(found), f"{false} others flagged")
        assert np.mean(np.array(found) != "") >= 0.95
        assert false <= 0.02 * ROUNDS * len(layers[0])


@pytest.mark.parametrize("cohort", COHORTS)
def test_duplicates_and_noise_are_found_in_the_protein_alone(data, cohort):
    protein, rng, found = layers_of(data / cohort)[1], np.random.default_rng(0), []
    for kind in ("duplicate", "noise") * ROUNDS:
        planted, faulty = plant([protein], kind, len(protein) // 10, rng)
        found += [sample in flags for flags in [flags_of(planted)] for sample in faulty]
    print(cohort, f"{sum(found)} of {len(found)}", flags_of([protein]).to_dict())
    assert np.mean(found) >= 0.9  # the ovarian panel's few genes share only weak patterns


def test_the_swap_in_the_ovarian_cohort(data):
    layers, pair = layers_of(data / "tcga_ov_panel"), ["TCGA-24-1467", "TCGA-24-2030"]
    result = go.qc(*layers, trust="rna")
    samples = result.tables["samples"]
    assert list(samples.index[samples["flag"] == "swap"]) == pair
    assert list(samples.loc[pair, "best_match"]) == pair[::-1]
    assert go.qc(*layers, fixes=result.tables["fixes"]).summary["n_swap"] == 0
    assert all(sample in go.correlate(*layers, resamples=20).answer for sample in pair)


def test_the_lung_cohort_looks_clean(data):
    layers = layers_of(data / "cptac_lscc_panel")
    assert len(flags_of(layers)) <= 0.02 * len(layers[0])
