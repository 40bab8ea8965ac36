"""Exact arithmetic on counts."""

from typing import Any

import numpy as np

from gpuomics.backend.items import helper


def entropy_terms(most: int) -> tuple[np.ndarray, float]:
    """n log2(n) for n up to `most` in fixed point, and its unit.

    Sums of these are exact, so equal tables tie on any device.
    """
    counts = np.arange(most + 1)
    terms = counts * np.log2(np.maximum(counts, 1))
    unit = 2.0 ** -min(40, 61 - int(terms[-1]).bit_length())
    return np.rint(terms / unit).astype(np.int64), unit


@helper
def count_bits(bits: Any) -> Any:
    """LLVM and NVVM both turn this loop into one instruction; NVVM misses the loop-free idiom."""
    count = np.uint64(0)
    while bits != np.uint64(0):
        bits &= bits - np.uint64(1)
        count += np.uint64(1)
    return count
