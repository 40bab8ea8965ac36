import itertools

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Files of 240 genes in 12 pathways of 20. The first three drive, and the last scores low."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    genes, pathway = np.array([f"g{n}" for n in range(240)]), np.arange(240) // 20
    columns = {
        "permutation": (pathway < 3) + rng.uniform(0, 0.9, 240),
        "pearson": 0.4 + 0.3 * (pathway == 0) - 0.3 * (pathway == 11) + rng.normal(0, 0.08, 240),
    }
    pd.DataFrame(columns, pd.Index(genes, name="protein")).to_csv("table.tsv", sep="\t")
    sets = ["\t".join([f"P{n}", f"<b>path {n}", *genes[pathway == n], "other"]) for n in range(12)]
    (tmp_path / "sets.gmt").write_text("\n".join([*sets, "tiny\t\tg1\tg2"]) + "\n")
    edges = [
        f"{genes[a]}\t{genes[b]}\t{0.9 if pathway[a] == pathway[b] else 0.2}"
        for a, b in itertools.combinations(range(1, 240), 2)
        if rng.random() < (0.5 if pathway[a] == pathway[b] else 0.02)
    ]
    (tmp_path / "edges.tsv").write_text("\n".join(["gene_a\tgene_b\tweight", *edges]) + "\n")
    return tmp_path


@pytest.fixture
def reverse_rows(study):
    def reverse():
        for name, headers in (("table.tsv", 1), ("sets.gmt", 0), ("edges.tsv", 1)):
            lines = (study / name).read_text().splitlines(keepends=True)
            (study / name).write_text("".join(lines[:headers] + lines[headers:][::-1]))

    return reverse


@pytest.fixture
def undrawn(monkeypatch):
    """Figures take most of a small command's time."""
    monkeypatch.setattr("gpuomics.results.drawing.Figures.svg", lambda *_: "")
