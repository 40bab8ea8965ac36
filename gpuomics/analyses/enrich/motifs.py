"""The best match of each position weight matrix in each of many sequences."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from gpuomics import engine
from gpuomics.backend import Backend
from gpuomics.kernels.motifs.scan import CODES, LANES, scan

Scoring = Literal["log-odds", "probability"]

PSEUDO_SHARE = 0.01
_CODES = np.full(256, CODES - 1, np.uint8)
_CODES[list(b"ACGTUacgtu")] = [0, 1, 2, 3, 3] * 2


def motif_weights(matrix: np.ndarray, scoring: Scoring = "log-odds") -> np.ndarray:
    """Weights from positions x (A, C, G, U) counts or probabilities.

    A matrix with a negative entry holds weights already. Log-odds are against uniform bases,
    which are also mixed in so that no base is impossible.
    """
    if (matrix < 0).any():
        return matrix
    shares: np.ndarray = matrix / matrix.sum(axis=1, keepdims=True)
    if scoring == "log-odds":
        shares = np.log2(4 * (1 - PSEUDO_SHARE) * shares + PSEUDO_SHARE)
    return shares


def best_scores(
    weights: Sequence[np.ndarray],
    sequences: Sequence[str],
    backend: str | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Motifs x sequences: the highest score of any window on the given strand.

    Windows that hold an unknown base have no score; a sequence without windows gets -inf.
    """
    lengths = np.array(list(map(len, weights)))
    order, longest = np.argsort(lengths, kind="stable"), int(lengths.max())
    table = np.zeros((-(-len(weights) // LANES), longest, CODES, LANES))
    for place, motif in enumerate(order):
        own = table[place // LANES, : lengths[motif], :, place % LANES]
        own[:, :-1], own[:, -1] = weights[motif], -np.inf
    starts = np.cumsum([0, *(len(sequence) + 1 for sequence in sequences)])
    text = "N".join(sequences) + "N" * (longest + 1)  # so no window spans two sequences
    bases = _CODES[np.frombuffer(text.encode("ascii", "replace"), np.uint8)]
    block_lengths = np.maximum.reduceat(lengths[order], np.arange(0, len(order), LANES))
    job = engine.Job(
        name="sequences",
        count=len(sequences),
        shared={"weights": table, "lengths": block_lengths},
        prepare=_aligned,
        inputs=lambda start, stop: {
            "bases": bases[starts[start] : starts[stop] + longest],
            "starts": starts[start : stop + 1] - starts[start],
        },
        compute=_scan,
        options=len(weights),
        prepared_bytes=table.nbytes,
        working_bytes=len(bases) // len(sequences) + 8 * LANES * len(table),
        result_bytes=8 * LANES * len(table),
    )
    return np.asarray(engine.run(job, backend, n_jobs)["best"].T[np.argsort(order)])


def _aligned(backend: Backend, shared: engine.Arrays) -> engine.Arrays:
    weights = backend.aligned_zeros(shared["weights"].size, np.float64)
    weights[:] = shared["weights"].ravel()
    return shared | {"weights": weights.reshape(shared["weights"].shape)}


def _scan(
    backend: Backend, shared: engine.Arrays, rows: engine.Arrays, motifs: int
) -> engine.Arrays:
    return {"best": scan(backend, motifs, **shared, **rows)}
