import gzip

import pytest

from gpuomics.errors import InputError
from gpuomics.io.fasta import fasta_records, name_in_header, read_fasta


def test_reads_wrapped_packed_and_empty_records(tmp_path):
    text = ";note\r\n>a one\r\nacg\r\n\r\nT N\r\n>b\r\nSequence unavailable\r\n>c\r\nMK*"
    path = tmp_path / "some.fa.gz"
    path.write_bytes(gzip.compress(text.encode()))
    assert read_fasta(path) == {"a one": "ACGTN", "b": "", "c": "MK*"}


def test_a_repeated_header_needs_the_same_sequence(tmp_path):
    path = tmp_path / "some.fa"
    path.write_text(">a\nAC\n>a\nAC\n>a\nGG\n")
    assert [sequence for _, sequence in fasta_records(path)] == ["AC", "AC", "GG"]
    with pytest.raises(InputError, match="two different sequences called 'a'"):
        read_fasta(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [("\n", "no sequences"), ("gene\tS1\n", "not FASTA"), (">a\nAC\nA3\n", "line 3 holds '3'")],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "bad.fa").write_text(text)
    with pytest.raises(InputError, match=message):
        read_fasta(tmp_path / "bad.fa")


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("TP53", "TP53"),
        ("sp|P04637|P53_HUMAN Cellular tumor antigen p53 GN=TP53 PE=1", "TP53"),
        ("ENST00000269305.9|ENSG00000141510.19|TP53-201|TP53|2512|", "TP53"),
        ("ENST00000269305.9 cdna gene_symbol:TP53 description:x", "TP53"),
        ("hg38_ncbiRefSeq_NM_000546.6 range=chr17:1-2 strand=-", "NM_000546"),
        ("sp|O43715|TRIA1_HUMAN TP53 regulated inhibitor GN=TRIAP1", None),
        ("ENST1|OTHER|2512|", None),
        ("", None),
    ],
)
def test_names_in_headers(header, name):
    assert name_in_header(header, {"TP53", "NM_000546", "2512"}) == name
