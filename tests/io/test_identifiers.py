import numpy as np
import pandas as pd
import pytest

import gpuomics as go
from gpuomics.io.reader import Reader
from gpuomics.io.settings import Settings
from gpuomics.tables.align import join_samples, match_samples
from gpuomics.tables.matrix import as_matrix
from gpuomics.tables.names import positions

NAN = np.nan
P = "TCGA-A2-A0CM"


def read(tmp_path, rows, id_map=None, scale="any", **settings):
    """The values by feature, and all that the reader said."""
    (tmp_path / "m.csv").write_text("\n".join(["gene,A,B", *rows]))
    (tmp_path / "map.tsv").write_text(id_map or "")
    reader = Reader(Settings(**settings), tmp_path / "map.tsv" if id_map else None)
    return reader.matrix(tmp_path / "m.csv", scale).frame().to_dict("list"), " ".join(reader.notes)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [(None, [3, 5]), ("mean", [14 / 3, 4]), ("sum", [14, 8]), ("first", [9, NAN])],
)
def test_duplicate_genes(tmp_path, rule, expected):
    rows = ["G,9,", "H,,", "G,2,3", "G,3,5", "H,,"]
    found, said = read(tmp_path, rows, duplicates=rule)
    np.testing.assert_equal(found, {"G": expected, "H": [NAN, NAN]})
    assert "Left out 3 feature(s): a repeated name" in said
    if rule != "first":
        np.testing.assert_equal(read(tmp_path, rows[::-1], duplicates=rule)[0], found)
    with pytest.raises(go.InputError, match="repeats 2 feature"):
        read(tmp_path, rows, duplicates="error")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (None, {"P1": [1, 2], "P3": [5, 6]}),
        ("keep", {"P1": [1, 2], "P1;P2": [3, 4], "P3;P3": [5, 6]}),
        ("drop", {"P1": [1, 2], "P3": [5, 6]}),
    ],
)
def test_protein_groups(tmp_path, rule, expected):
    found, said = read(tmp_path, ["P1,1,2", "P1;P2,3,4", "P3;P3,5,6"], protein_groups=rule)
    assert found == expected
    assert ("a group of several proteins" in said) == (rule == "drop")


def test_an_identifier_map(tmp_path):
    rows = ["Q00000;P04637-2,1,2", "ENSG00000146648.7,3,4", "other,5,6", "twice,7,8"]
    pairs = "from\tto\nP04637\tTP53\nENSG00000146648.21\tEGFR\nother\tNA\ntwice\tX\ntwice\tY\n"
    found, said = read(tmp_path, rows, pairs)
    assert list(found) == ["TP53", "EGFR", "other", "twice"]
    assert "several new names, and keep their own: 'twice'" in said


def test_what_is_no_gene_is_reported(tmp_path):
    genes = [f"G{number},1,2" for number in range(5)]
    odd = [
        "2-Sep,1,2",
        "44441,1,2",
        "1-Mar,1,2",
        "1-Mar,3,4",
        ",5,6",
        "__no_feature,7,8",
        "Total,9,9",
    ]
    found, said = read(tmp_path, genes + odd, duplicates="mean")
    assert list(found)[5:] == ["2-Sep", "44441"]
    for remark in (
        "'2-Sep', '44441', '1-Mar'",
        "1 feature(s): values without",
        "2 feature(s): a total",
    ):
        assert remark in said
    assert read(tmp_path, ["44441,1,2", "7157,1,2"])[1] == ""


def test_ensembl_versions_match_unless_that_is_ambiguous():
    a, b = "ENSG00000182378", "ENSG00000000003"
    names = pd.Index([f"{a}.14_PAR_Y", f"{a}.14", f"{b}.1", f"{b}.2", "AC1.1"])
    wanted = pd.Index([a, f"{a}.9_PAR_Y", b, f"{b}.2", "AC1.2"])
    assert list(positions(wanted, names)) == [1, 0, -1, 3, -1]


@pytest.mark.parametrize(
    ("left", "right", "places"),
    [
        (["01CO005", "a-b", "c d"], ["c.d", "a.b", "X01CO005"], [2, 1, 0]),
        (["s1", "S2"], ["s2", "S1"], [1, 0]),
        (["a-1", "A-1"], ["A.1", "a.1"], [1, 0]),
        (["ab", "aB"], ["AB"], [-1, -1]),
        (["a-1", "a+1"], ["a.1"], [-1, -1]),
        (["d1_CD4+"], ["d1_CD4-"], [-1]),
        (["001", "1"], ["01"], [-1, -1]),
        ([P], ["TCGA.A2.A0CM.01A.31R.A034.07"], [0]),
        ([f"{P}-01A-31R-A034-07"], [f"{P}-11A-21-A13A-20", f"{P}-01A-21-A13A-20"], [1]),
        ([f"{P}-01", f"{P}-11"], [f"{P}-11A", f"{P}-01B"], [1, 0]),
        ([f"{P}-01A", f"{P}-01B"], [f"{P}-01B-11R", f"{P}-01A-11R"], [1, 0]),
        ([f"{P}-01"], [f"{P}-01A", f"{P}-01B"], [-1]),
        ([f"{P}-01"], [f"{P}-11"], [-1]),
        ([f"{P}-01"], [f"{P}-06"], [-1]),
        ([P], [f"{P}-11A"], [-1]),
        ([P], [f"{P}-01A", f"{P}-11A"], [-1]),
    ],
)
def test_samples_match_only_where_that_is_safe(left, right, places):
    assert list(match_samples(left, right).places) == places
    back = match_samples(right, left).places
    assert {(k, j) for j, k in enumerate(back) if k >= 0} == {
        (k, j) for k, j in enumerate(places) if j >= 0
    }


@pytest.mark.parametrize(
    ("left", "right", "cause"),
    [
        (["g1", "g2"], ["s1", "s2"], "transposed"),
        (["t01_rna", "t02_rna"], ["T-1", "T-2"], "prefix, a suffix"),
        ([P], [f"{P}-01", f"{P}-11"], "normal sample would be taken for a tumour"),
        ([f"{P}-01"], [f"{P}-11"], "different samples of the same patients"),
        (["north"], ["south"], "different cohorts"),
    ],
)
def test_no_overlap_shows_both_sides_and_the_cause(left, right, cause):
    tables = pd.DataFrame(0, left, ["s1", "x"]), pd.DataFrame(0, right, ["y"])
    with pytest.raises(go.InputError, match=f"'{left[0]}'.*'{right[0]}'.*{cause}"):
        join_samples(*(as_matrix(table, "a table") for table in tables))


def test_anndata_and_two_level_columns_in_python(cohort):
    anndata, sparse = pytest.importorskip("anndata"), pytest.importorskip("scipy.sparse")
    rna, protein = cohort.rna, cohort.protein.iloc[:, :3]
    expected = go.PerGeneForest(3).fit(rna, protein).predict(rna)
    x, y = anndata.AnnData(rna), anndata.AnnData(protein.iloc[::-1])
    x.X = sparse.csr_matrix(x.X)
    pd.testing.assert_frame_equal(go.PerGeneForest(3).fit(x, y).predict(x), expected)

    isoforms = pd.concat({"NP_1": protein, "NP_2": protein[:9]}, axis=1).swaplevel(axis=1)
    with pytest.warns(UserWarning, match="3 are left out"):
        pd.testing.assert_frame_equal(as_matrix(isoforms, "cptac").frame(), protein)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["G,0,250", "H,400,750"], {"G": [1, 250_001], "H": [1_000_001, 750_001]}),
        (["G,0,2.5", "H,400,7"], {"G": [1, 3.5], "H": [401, 8]}),
        (["G,0,2e6", "H,4e7,7e5"], {"G": [NAN, 2e6], "H": [4e7, 7e5]}),
    ],
)
def test_raw_values_are_transformed_where_logarithms_are_expected(tmp_path, rows, expected):
    found, said = read(tmp_path, rows, scale="log")
    np.testing.assert_allclose(pd.DataFrame(found), np.log2(pd.DataFrame(expected)))
    assert "transformed to log2" in said
    assert read(tmp_path, rows)[0]["G"][0] == 0


def test_an_unclear_scale_is_refused_with_the_option(tmp_path):
    with pytest.raises(go.InputError, match="--scale log"):
        read(tmp_path, ["G,-5,250", "H,400,750"], scale="log")
    assert go.read_matrix(tmp_path / "m.csv", log=True, scale="log").iloc[0, 0] == -5
    with pytest.raises(go.InputError, match="1 negative value"):
        go.read_matrix(tmp_path / "m.csv", scale="counts")


def written(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_row_numbers_are_not_names(tmp_path):
    reader = Reader()
    matrix = reader.matrix(written(tmp_path, ",miRNA,1,2\n1,mir-21,1.5,2\n2,let-7,3,4\n", "m.csv"))
    assert list(matrix.features) == ["mir-21", "let-7"]
    labels = reader.label(written(tmp_path, ",ID,y\n1,2,b\n2,1,a\n"), "y")
    assert labels.to_dict() == {"1": "a", "2": "b"}
    assert reader.names(written(tmp_path, '"","x"\n"1","TP53"\n"2","MYC"\n')) == ["TP53", "MYC"]


def test_a_sample_map_cannot_swap(tmp_path):
    reader = Reader(sample_map=written(tmp_path, "A,B\nB,A\n", "swap.csv"))
    with pytest.raises(go.InputError, match="both old and new"):
        reader.matrix(written(tmp_path, "gene,A,B\nG,1,2\n"))


def test_no_sample_is_lost_or_renamed_silently(tmp_path):
    reader = Reader()
    matrix = reader.matrix(written(tmp_path, "Hugo_Symbol,P.B,P.D,P.C\nG,1,3,n.d\nH,3,5,n.d\n"))
    assert list(matrix.samples) == ["P.B", "P.D"]
    assert "Left out 1 column" in reader.notes[0]


def test_an_open_quote_moves_no_values(tmp_path):
    text = 'gene,description,A,B\nF,x,1,2\nG,"one,3,4\nH,"two,5,6\nI,y,7,8\n'
    with pytest.raises(go.InputError, match=r"'one,3,4' opens a quote"):
        Reader().matrix(written(tmp_path, text))
    closed = text.replace('"one', '"o\nne"').replace('"two', "two")
    assert Reader().matrix(written(tmp_path, closed)).values[0].tolist() == [1, 3, 5, 7]


def test_silac_ratios_are_not_taken_for_logarithms(tmp_path):
    text = "Protein IDs,Ratio H/L normalized a,Ratio H/L normalized b\nP1,0.5,2\nP2,8,0.25\n"
    assert Reader().matrix(written(tmp_path, text), "log").values.tolist() == [[-1, 3], [1, -2]]
