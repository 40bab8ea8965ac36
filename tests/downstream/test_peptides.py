import numpy as np
import pandas as pd
import pytest

from tests.support.commands import gpuomics, table

SINGLE, NO_SNP = "map to known protein with 1 aa mismatch", "No match in SNP-DB"
SAMPLES = [f"set{number}_{channel}" for number in (1, 10) for channel in ("126", "127N", "127C")]
FLAT, ONE_SET = [1.0] * 6, [1, 1, 1, np.nan, np.nan, np.nan]
ROWS = {
    "OUTLIER": ["novel", NO_SNP, "FAIL", "FAIL", "intronic", 1, 1, 3.5, 10, 10, 30],
    "CONFIRMED": [SINGLE, NO_SNP, "PASS", "FAIL", "UTR5;UTR3", *ONE_SET],
    "BARE": ["novel", NO_SNP, "", "", "", *FLAT],
    "SPLIT": [SINGLE, NO_SNP, "PASS", "FAIL", "", *FLAT],
    "KNOWN": ["match to known protein", NO_SNP, "", "", "", *FLAT],
    "VARIANT": ["novel", "rs17", "", "", "", *FLAT],
    "UNSEEN": ["novel", NO_SNP, "", "", "", *[np.nan] * 6],
}
DETAILS = ["blastp_category", "from SNPdb", "set1_SpectrumAI_result", "set10_SpectrumAI_result"]


@pytest.fixture
def rows():
    return pd.DataFrame.from_dict(ROWS, "index", columns=[*DETAILS, "refseq_annot", *SAMPLES])


def run(rows, folder, *words):
    rows.rename_axis("peptide").to_csv(folder / "in.tsv", sep="\t")
    return gpuomics("peptides", "--data", folder / "in.tsv", "--out", folder / "out", *words)


def test_filters_outliers_and_precedence(rows, tmp_path):
    (tmp_path / "more.tsv").write_text("peptide\tkind\nOUTLIER\tlncrna\nOUTLIER\tpseudogene\n")
    assert run(rows, tmp_path, "--annotations", tmp_path / "more.tsv") == 0
    found = table(tmp_path / "out/peptides.tsv")["annotation"].to_dict()
    assert found == {"OUTLIER": "pseudogene", "CONFIRMED": "UTR5;UTR3", "BARE": "unannotated"}
    assert table(tmp_path / "out/outliers.tsv").to_numpy().tolist() == [["set1_127C", 3.5]]
    assert set(table(tmp_path / "out/dropped.tsv").index) == ROWS.keys() - found.keys()


def test_logarithms_and_sets_from_labels(rows, tmp_path, capsys):
    logs = (np.log2(rows[SAMPLES]) - 1).set_axis([*"abcdef"], axis=1)
    labels = pd.DataFrame({"plex": [1, 1, 1, 2, 2, 2]}, pd.Index(logs.columns, name="sample"))
    labels.to_csv(tmp_path / "labels.tsv", sep="\t")
    words = ["--labels", tmp_path / "labels.tsv", "--set", "plex", "--threshold", 2.9]
    assert run(logs, tmp_path) == 2
    assert "no ratios of known samples" in capsys.readouterr().err
    assert run(logs, tmp_path, *words) == 2
    assert "--log2" in capsys.readouterr().err
    assert run(logs, tmp_path, *words, "--log2") == 0
    assert "not applied" in capsys.readouterr().out
    assert table(tmp_path / "out/outliers.tsv")["sample"].tolist() == ["c", "f"]


def test_names_that_make_each_sample_a_set_are_refused(rows, tmp_path, capsys):
    names = {name: f"patient{place}_{name}" for place, name in enumerate(SAMPLES)}
    assert run(rows[SAMPLES].rename(columns=names), tmp_path) == 2
    assert "--labels and --set" in capsys.readouterr().err


def test_zeros_are_missing_and_log_intensities_are_refused(tmp_path, capsys):
    names = [f"set1_{channel}" for channel in ("126", "127N", "127C", "128N", "128C", "129N")]
    ratios = pd.DataFrame([[0, 0, 1, 1, 1, 2.9], [0, 0, 0, 1, 1, 4]], ["FLAT", "HIGH"], names)
    assert run(ratios, tmp_path) == 0
    assert table(tmp_path / "out/outliers.tsv")["ratio"].to_dict() == {"HIGH": 4}
    assert table(tmp_path / "out/peptides.tsv")["n_quantified"].tolist() == [4, 3]
    assert run(np.log2(ratios.where(ratios > 0)) + 20, tmp_path) == 2
    assert "--log2" in capsys.readouterr().err
