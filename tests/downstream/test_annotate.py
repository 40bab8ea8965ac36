from tests.support.commands import gpuomics, table

FILES = {
    "x.tsv": "gene\ta\tb\nEGFR\t1\t2\nTP53\t1\t3\nHRAS;KRAS\t2\t1\nCDK7\t1\t0\nMYC\tNA\tNA\n",
    "census.txt": "TP53\nMYC\nBRCA1\n",
    "pathways.gmt": "RTK\t-\tEGFR\tKRAS\nRAS\t-\tKRAS\n",
    "kinases.txt": "EGFR\nCDK7\n",
    "places.tsv": "gene\tplace\nTP53\tnucleus\nEGFR\tmembrane\n",
    "accessions.txt": "P04637\n",
}


def test_lists_pathways_and_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    words = ["annotate", "--data", "x.tsv", "--out", "out", "--cancer-genes", "census.txt"]
    more = ["--cancer-genes", "pathways.gmt", "--annotation", "kinases.txt"]
    more += ["--protein-groups", "keep"]
    assert gpuomics(*words, *more, "--table", "places.tsv", "place") == 0
    found = table("out/cdrps.tsv").fillna("")[["census", "pathways", "kinases", "place"]]
    assert found.T.to_dict("list") == {
        "EGFR": [False, "RTK", True, "membrane"],
        "TP53": [True, "", False, "nucleus"],
        "HRAS;KRAS": [False, "RTK;RAS", False, ""],
    }
    assert not table("out/annotations.tsv")["cdrp"]["CDK7"]
    assert set(table("out/dropped.tsv").index) == {"BRCA1", "MYC"}
    assert gpuomics(*words, "--annotation", "accessions.txt") == 2
    assert "same kind of identifier" in capsys.readouterr().err
    assert gpuomics(*words, "--annotation", "census.txt") == 2
