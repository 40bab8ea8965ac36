"""Each motif's best window in each sequence. Lanes are motifs."""

from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, local_array

LANES = 32
"""Motifs come in blocks of this many."""
FEW = 4
"""Up to this many motifs take no more lanes than that."""
CODES = 5
"""A, C, G, U and any other letter."""


def scan(
    backend: Backend, motifs: int, weights: Array, lengths: Array, bases: Array, starts: Array
) -> Array:
    """Sequences x motifs (and padding). `weights` is blocks x positions x `CODES` x `LANES`.

    `lengths` is each block's longest motif, and shorter ones are padded with zeros. A sequence
    ends with an other letter, and `bases` with enough of them for the longest window.
    """
    columns = FEW if motifs <= FEW else len(weights) * LANES
    best, width = backend.xp.empty((len(starts) - 1, columns)), min(columns, LANES, backend.width)
    flat = weights.reshape(len(weights), -1)
    backend.launch(best_window, best.size // width, flat, lengths, bases, starts, best, width=width)
    return best


def best_window(item: int, weights: Any, lengths: Any, bases: Any, starts: Any, best: Any) -> None:
    """One sequence under `WIDTH` motifs."""
    score, highest = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    sequence, first = item * WIDTH // best.shape[1], item * WIDTH % best.shape[1]
    table, length = weights[first // LANES], lengths[first // LANES]
    for lane in range(WIDTH):
        highest[lane] = -np.inf
    for window in range(starts[sequence], starts[sequence + 1]):
        for lane in range(WIDTH):
            score[lane] = 0.0
        for position in range(length):
            code = position * CODES + np.int64(bases[np.uint64(window + position)])
            at = np.uint64(np.uint32(code * LANES + first % LANES))
            for lane in range(WIDTH):
                score[lane] += table[at + np.uint64(lane)]
        for lane in range(WIDTH):
            highest[lane] = score[lane] if score[lane] > highest[lane] else highest[lane]
    for lane in range(WIDTH):
        best[sequence, first + lane] = highest[lane]
