import gzip

import pytest

from gpuomics.errors import InputError
from gpuomics.io.sequences.fasta import fasta_records, name_in_header


def test_reads_wrapped_packed_and_empty_records(tmp_path):
    text = ";note\r\n>a one\r\nacg\r\n\r\nT N\r\n>b\r\nSequence unavailable\r\n>c\r\nMK*"
    path = tmp_path / "some.fa.gz"
    path.write_bytes(gzip.compress(text.encode()))
    assert dict(fasta_records(path)) == {"a one": "ACGTN", "b": "", "c": "MK*"}


@pytest.mark.parametrize(
    ("text", "message"),
    [("\n", "no sequences"), ("gene\tS1\n", "not FASTA"), (">a\nAC\nA3\n", "line 3 holds '3'")],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "bad.fa").write_text(text)
    with pytest.raises(InputError, match=message):
        list(fasta_records(tmp_path / "bad.fa"))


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
