import numpy as np
import pytest

import gpuomics as go
from tests.support.commands import gpuomics, read_json, start, table
from tests.support.naive_trees import grow_and_check

pytestmark = pytest.mark.real_data


def files(data, name):
    return data / name / "rna.tsv.gz", data / name / "protein.tsv.gz"


@pytest.fixture(scope="module")
def breast(data):
    rna, protein = map(go.read_matrix, files(data, "tcga_brca"))
    return rna.dropna(axis=1), protein.loc[rna.index]


def test_every_split_is_the_best(backend, breast):
    rna, protein = breast
    y = protein.sample(8, axis=1, random_state=0).to_numpy()
    assert grow_and_check(backend, rna.to_numpy(), y, trees=3, depth=5) > 400


def test_own_rna_alone_is_the_papers(data, tmp_path):
    rna, protein = files(data, "tcga_brca")
    assert (
        gpuomics(
            "proteome", "--rna", rna, "--protein", protein, "--model", "rna", "--out", tmp_path
        )
        == 0
    )
    assert read_json(tmp_path / "summary.json")["mean_pearson"] == pytest.approx(0.37, abs=0.01)


def test_the_blend_beats_own_rna_and_carries_to_another_cohort(data, breast, tmp_path):
    (rna, protein), colon = files(data, "tcga_brca"), files(data, "cptac_coad")
    targets, out = tmp_path / "targets.txt", tmp_path / "fit"
    targets.write_text("\n".join(breast[1].columns[::40]))
    words = ["--rna", rna, "--protein", protein, "--targets", targets, "--model", "paper"]
    assert gpuomics("proteome", *words, "--out", out) == 0
    summary = read_json(out / "summary.json")
    assert summary["mean_pearson"] > summary["mean_pearson_rna"] + 0.01

    apply = ["predict", out / "model.npz", "--rna", colon[0], "--out", tmp_path / "new"]
    assert gpuomics(*apply) == 2  # its RNA is not centred
    assert gpuomics(*apply, "--rescale") == 0
    predictions = table(tmp_path / "new/predictions.tsv").T
    assert np.nanmean(predictions.corrwith(go.read_matrix(colon[1]))) > 0.25  # another tissue


def test_the_whole_breast_cohort_fits_in_its_memory(data, tmp_path):
    rna, protein = files(data, "tcga_brca")
    words = ["--rna", rna, "--protein", protein, "--folds", 0, "--jobs", 2]
    command = start("proteome", *words, "--memory-limit", "1.5GiB", "--out", tmp_path)
    assert command.wait() == 0, command.communicate()
    assert len(table(tmp_path / "scores.tsv")) == 9727
    assert read_json(tmp_path / "run.json")["peak_memory_bytes"] < 1.5 * 2**30


def test_held_out_accuracy_is_scikit_learns(breast):
    rna, protein = (
        breast[0].sample(300, axis=1, random_state=0),
        breast[1].dropna(axis=1).iloc[:, ::50],
    )
    held_out = np.arange(len(rna)) % 2 == 0
    r = {}
    for engine in ("batched", "library"):
        forest = go.PerGeneForest(engine=engine)
        halves = [
            forest.fit(rna[~half], protein[~half]).predict(rna[half])
            for half in (held_out, ~held_out)
        ]
        r[engine] = np.mean([predicted.corrwith(protein) for predicted in halves])
    assert r["batched"] == pytest.approx(r["library"], abs=0.01)
    assert r["batched"] > 0.1


def test_the_stack_beats_the_paper_with_honest_intervals(data, tmp_path):
    rna, protein = files(data, "tcga_ov_panel")  # a cohort that the stack was not designed on
    words = ["--rna", rna, "--protein", protein, "--compare", "paper", "--out", tmp_path]
    assert gpuomics("proteome", *words) == 0
    compared, summary = (
        table(tmp_path / "comparison.tsv").loc["paper"],
        read_json(tmp_path / "summary.json"),
    )
    print(compared, summary)
    assert compared["patients_low"] > 0.02
    assert summary["mean_nrmse"] < compared["mean_nrmse"]
    assert 0.87 < summary["interval_90_coverage"] < 0.93
