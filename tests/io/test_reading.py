import gzip

import numpy as np
import pandas as pd
import pytest

import gpuomics as go
from gpuomics.io.annotations import read_label, read_names
from gpuomics.io.text import write_table

CLEAN = "gene\t001\tB\nNA\t1.5\tNA\nnan\t-2e3\t\n007\t0\t4\n"
EXPECTED = pd.DataFrame(
    [[1.5, -2e3, 0.0], [np.nan, np.nan, 4.0]], ["001", "B"], ["NA", "nan", "007"]
)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ";"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.removeprefix("gene"),
        CLEAN.removeprefix("gene\t"),
        CLEAN.replace("B", '"B"').replace("007", " 007 ").replace("1.5", " 1.5"),
        CLEAN.replace("\n", "\t\n") + "\t\t\t\n\n",
        CLEAN.rstrip(),
    ],
)
@pytest.mark.parametrize("name", ["matrix.txt", "matrix.tsv.gz"])
def test_ordinary_variation_reads_as_the_clean_file(tmp_path, text, name):
    path = tmp_path / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    pd.testing.assert_frame_equal(go.read_matrix(path), EXPECTED)


@pytest.mark.parametrize("names_in_index", [True, False])
def test_parquet(tmp_path, names_in_index):
    stored = EXPECTED.T if names_in_index else EXPECTED.T.reset_index()
    stored.to_parquet(tmp_path / "matrix.parquet")
    pd.testing.assert_frame_equal(go.read_matrix(tmp_path / "matrix.parquet"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a header"),
        (b"gene\tA\n", "holds no values"),
        (b"gene\tA\tA\ng\t1\t2\n", "repeats 1 sample.*'A'"),
        (b"gene\tA\ng\t1\ng\t2\n", "repeats 1 feature.*'g'"),
        (b"gene\tA\ng\t1\n\t2\n", "without a name, in feature number 2"),
        (b"gene\tA\tB\ng\t1\t2\nh\t1\n", "Row #3: Expected 3 columns"),
        (b"gene\tA\tB\ng\t1\tlow\n", "'low' for 'g' in column 'B'"),
        (b"gene\tA\ng\t-Inf\n", "infinite.*'g' in sample 'A'"),
        (gzip.compress(CLEAN.encode() * 99)[:-20], "Cannot read"),
    ],
)
def test_a_bad_file_gets_its_name_and_the_cause(tmp_path, content, cause):
    path = tmp_path / ("bad.tsv.gz" if content.startswith(b"\x1f") else "bad.tsv")
    path.write_bytes(content)
    with pytest.raises(go.InputError, match=cause) as raised:
        go.read_matrix(path)
    assert str(path) in str(raised.value)


def test_names_never_become_formulas_and_read_back_unchanged(tmp_path):
    names = ["=1+1", "@x", "-3", "'=quoted", 'say "hi"', "'plain"]
    written = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 6)) - 9, names, names)
    write_table(written, tmp_path / "table.tsv")
    rows = [line.split("\t") for line in (tmp_path / "table.tsv").read_text().splitlines()]
    assert [row[0] for row in rows[1:4]] == rows[0][1:4] == ["'=1+1", "'@x", "'-3"]
    assert rows[1][1].startswith("-")
    pd.testing.assert_frame_equal(
        go.read_matrix(tmp_path / "table.tsv").T, written, check_exact=True
    )


def test_lists_and_labels(tmp_path):
    (tmp_path / "names.txt").write_bytes(b"\xef\xbb\xbfNA\r\n\r\n 001 \r\nNA\r\n")
    assert read_names(tmp_path / "names.txt") == ["NA", "001"]
    (tmp_path / "labels.csv").write_text("sample,patient,age\n01,007,5\n02,NA,6\n03, p ,7\n")
    assert read_label(tmp_path / "labels.csv", "patient").to_dict() == {"01": "007", "03": "p"}
    with pytest.raises(go.InputError, match=r"no column 'Patient'\. The nearest are 'patient'"):
        read_label(tmp_path / "labels.csv", "Patient")
