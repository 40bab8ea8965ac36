"""Motifs of several lengths along sequences with unknown bases."""

import numpy as np

from gpuomics.analyses.enrich.motifs import best_scores
from gpuomics.diagnostics.kernel_cases import Case, Compute


def _motif_case(count: int, bases: int, motifs: int) -> Compute:
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=(4 + number % 5, 4)) for number in range(motifs)]
    sequences = ["".join(rng.choice(list("ACGU"), bases)) + "NACG" for _ in range(count)]
    return lambda backend, n_jobs: best_scores(weights, sequences, backend, n_jobs)


CASES = {"motif scans": Case(_motif_case, (1000, 200))}
