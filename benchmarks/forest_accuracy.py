"""python -m benchmarks.forest_accuracy: held-out r of our forests and of scikit-learn's."""

import argparse

import numpy as np

import gpuomics as go
from benchmarks.harness import real_data


def main(n_proteins: int) -> None:
    rna = go.read_matrix(real_data("tcga_brca/rna.tsv.gz")).dropna(axis=1)
    rna = rna.sample(8738, axis=1, random_state=0)
    protein = go.read_matrix(real_data("tcga_brca/protein.tsv.gz")).loc[rna.index].dropna(axis=1)
    protein = protein.sample(n_proteins, axis=1, random_state=0)
    training = np.arange(len(rna)) % 2 == 0

    def held_out_r(**parameters: object) -> np.ndarray:
        forest = go.PerGeneForest().set_params(**parameters).fit(rna[training], protein[training])
        return forest.predict(rna[~training]).corrwith(protein).to_numpy()

    ours = np.mean([held_out_r(random_state=seed) for seed in range(10)], axis=0)
    theirs = held_out_r(engine="library", backend="numpy")
    error = np.std(ours - theirs, ddof=1) / np.sqrt(n_proteins)
    print(f"gpuomics {ours.mean():.4f} (mean of 10 seeds), scikit-learn {theirs.mean():.4f}")
    print(f"difference {(ours - theirs).mean():+.4f}, standard error {error:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--proteins", type=int, default=200)
    main(parser.parse_args().proteins)
