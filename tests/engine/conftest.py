import pytest

from tests.support.commands import gpuomics, results_of


@pytest.fixture(scope="session")
def long_run(tmp_path_factory):
    """A command that takes some seconds, and what it gives on threads."""
    folder = tmp_path_factory.mktemp("long")
    assert (
        gpuomics("simulate", "--samples", 80, "--genes", 4000, "--proteins", 300, "--out", folder)
        == 0
    )
    words = ["proteome", "--rna", folder / "rna.tsv", "--protein", folder / "protein.tsv"]
    words += ["--model", "paper", "--folds", 3, "--backend", "numpy"]
    assert gpuomics(*words, "--out", folder / "expected") == 0
    return words, results_of(folder / "expected")
