"""Tables beside the matrices, as spreadsheets save them."""

import numpy as np
import pandas as pd
import pytest

import gpuomics as go
from gpuomics.io.annotations.gene_sets import read_gene_sets
from gpuomics.io.annotations.named_rows import read_counts, read_gene_table, read_groups
from gpuomics.io.sequences.peptides import read_peptides


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.tsv").write_text(text, "utf-8")
        return tmp_path / "table.tsv"

    return save


def test_ratios_with_decimal_commas_dashes_and_a_total(saved):
    text = "peptide\tset1_126\tset1_127N\nAAK\t1,250\t-\nCCK\t2,000\t0,5\nTotal\t3,25\t0,5\n"
    np.testing.assert_array_equal(read_peptides(saved(text)).ratios, [[1.25, np.nan], [2, 0.5]])


@pytest.mark.parametrize("cell", ["1,300", "\N{FULLWIDTH DIGIT ONE}", "1 300"])
def test_a_doubtful_count_is_refused(saved, cell):
    with pytest.raises(go.InputError, match=f"'psm' must hold numbers, but has '{cell}'"):
        read_counts(saved(f"gene\tpsm\nTP53\t{cell}\nEGFR\t2\n"))


def test_only_a_gene_table_s_numbers_lose_their_commas(saved):
    table = read_gene_table(saved("gene\tq\tplace\nTP53\t0,01\ta,b\nEGFR\tNA\t1,5\n"))
    assert table.to_dict("list") == {"q": ["0.01", "NA"], "place": ["a,b", "1,5"]}


def test_headings_may_change_their_case_and_punctuation(saved):
    assert read_groups(saved("GENE\tPLACE\nTP53\tnucleus\n"), "place") == {"nucleus": ["TP53"]}
    pairs = go.read_pairs(saved("Class A\tClass B\tGene 1\tGene 2\nx\ty\tTP53\tEGFR\n"))
    assert pairs.predict(pd.DataFrame({"TP53": [2.0, 0], "EGFR": [1.0, 1]})).tolist() == ["y", "x"]


@pytest.mark.parametrize(
    "text",
    [
        *(f"{header}\nc\tTP53\nc\tEGFR\n" for header in ("COMPLEX\tMEMBER", "name\tset_member")),
        *(f"gene\t{sets}\nTP53\tc\nEGFR\tc\n" for sets in ("pathway", "GO term", "geneset")),
    ],
)
def test_the_header_says_which_column_names_the_sets(saved, text):
    assert read_gene_sets(saved(text)) == {"c": ["TP53", "EGFR"]}


def test_a_cover_sheet_s_error_names_the_other_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["Exported today"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame({"s1": [1.5]}, ["TP53"]).to_excel(book, sheet_name="Values")
    with pytest.raises(go.InputError, match=r"another \('Values'\), use --per-file"):
        go.read_matrix(tmp_path / "book.xlsx")
