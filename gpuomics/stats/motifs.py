"""The best match of each position weight matrix in each of many sequences."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Literal

import numpy as np

Scoring = Literal["log-odds", "probability"]

PSEUDO_SHARE = 0.01
_WORD = 6  # positions that one table look-up scores; 5**6 entries stay in the cache
_BASES_PER_BLOCK = 2**17
_OTHER = 4
_CODES = np.full(256, _OTHER, np.uint8)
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


def best_scores(weights: Sequence[np.ndarray], sequences: Sequence[str]) -> np.ndarray:
    """Motifs x sequences: the highest score of any window on the given strand.

    Windows that hold an unknown base have no score; a sequence without windows gets -inf.
    """
    best = np.full((len(weights), len(sequences)), -np.inf)
    tables = [_word_tables(motif) for motif in weights]
    padding = "N" * (max(map(len, weights), default=0) + 2 * _WORD)
    for block in _blocks(sequences):
        starts = np.cumsum([0, *(len(sequence) + 1 for sequence in sequences[block])])
        count = starts[-1]
        text = "N".join(sequences[block]) + padding  # so no window spans two sequences
        bases = _CODES[np.frombuffer(text.encode("ascii", "replace"), np.uint8)]
        words = np.zeros(len(bases) - _WORD, np.intp)
        for offset in range(_WORD):
            words = 5 * words + bases[offset : offset + len(words)]
        for motif, parts in enumerate(tables):
            scores = parts[0][words[:count]]
            for number, table in enumerate(parts[1:], 1):
                scores += table[words[number * _WORD :][:count]]
            best[motif, block] = np.maximum.reduceat(scores, starts[:-1])
    return best


def _word_tables(weights: np.ndarray) -> list[np.ndarray]:
    """For each stretch of the motif, the score of every word."""
    padded = np.pad(weights.astype(float), ((0, 0), (0, 1)), constant_values=-np.inf)
    padded = np.pad(padded, ((0, -len(weights) % _WORD), (0, 0)))
    return [reduce(np.add.outer, part).ravel() for part in padded.reshape(-1, _WORD, 5)]


def _blocks(sequences: Sequence[str]) -> Iterator[slice]:
    start = bases = 0
    for end, sequence in enumerate(sequences, 1):
        bases += len(sequence) + 1
        if bases >= _BASES_PER_BLOCK or end == len(sequences):
            yield slice(start, end)
            start, bases = end, 0
