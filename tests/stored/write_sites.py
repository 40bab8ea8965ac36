"""Run with release 0.2.0: write models whose targets are partly sites, and what they predict."""

from pathlib import Path

import numpy as np
import pandas as pd

import gpuomics as go

HERE = Path(__file__).parent

if __name__ == "__main__":
    rng, genes = np.random.default_rng(0), go.read_matrix(HERE / "rna.tsv").columns
    new = go.read_matrix(HERE / "rna.tsv")
    rna = pd.DataFrame(rng.normal(new.mean(), new.std(), (30, len(genes))), columns=genes)
    protein = rna.iloc[:, :4] + rng.normal(0, 0.3, (30, 4))
    protein.columns = [genes[0], genes[1], f"{genes[2]}_S15", f"{genes[3]}_T7"]
    for name in ("rna", "paper", "ridge", "stack"):
        model = go.ProteomePredictor(name, n_estimators=3, backend="numpy").fit(rna, protein)
        go.save(model, HERE / f"v1_sites_{name}.npz")
        model.predict(new).T.to_csv(HERE / f"v1_sites_{name}.tsv", sep="\t", index_label="protein")
