"""The main command on real tumours gives on a GPU what it gives on the CPU."""

import pandas as pd
import pytest

from gpuomics.backend import get_backend
from tests.support.commands import gpuomics, read_json, table

pytestmark = [pytest.mark.gpu, pytest.mark.real_data]


@pytest.fixture(scope="module")
def breast(data, tmp_path_factory):
    """All 77 tumours, 250 transcripts and 60 of their proteins, with the gaps that they have."""
    if get_backend("auto").name != "cupy":
        pytest.skip(get_backend("auto").reason)
    folder = tmp_path_factory.mktemp("breast")
    rna, protein = (table(data / f"tcga_brca/{name}.tsv.gz") for name in ("rna", "protein"))
    genes = rna.index.intersection(protein.index).to_series().sample(250, random_state=0).index
    assert protein.loc[genes[:60]].isna().any(axis=None)
    rna.loc[genes].to_csv(folder / "rna.tsv", sep="\t")
    protein.loc[genes[:60]].to_csv(folder / "protein.tsv", sep="\t")
    return ["--rna", folder / "rna.tsv", "--protein", folder / "protein.tsv"]


@pytest.mark.parametrize("model", [[], ["--model", "paper"]], ids=["default", "paper"])
def test_proteome_equals_numpy(breast, model, tmp_path, monkeypatch):
    exact = {}

    def keep(frame, path):  # the files hold too few digits
        exact.setdefault(path.name, []).append(frame)
        path.touch()

    monkeypatch.setattr("gpuomics.results.tsv.write_table", keep)
    for backend in ("numpy", "cupy"):
        words = [*breast, *model, "--folds", 2, "--trees", 8, "--backend", backend]
        assert gpuomics("proteome", *words, "--out", tmp_path / backend) == 0
        jobs = read_json(tmp_path / backend / "run.json")["work"]["jobs"]
        assert {job["backend"] for job in jobs} == {backend}
    assert exact["predictions.tsv"][0].size > 4000
    for name, (expected, found) in exact.items():
        pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-9, obj=name)
