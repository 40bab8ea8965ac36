"""Which features a node tries, and which samples a tree learns from."""

from typing import Any

import numpy as np

from gpuomics.backend.items import helper
from gpuomics.kernels.draws import draw, shuffle


@helper
def drawn_feature(key: Any, node: Any, turn: Any, n_features: Any, scratch: Any) -> Any:
    """The feature that `node` tries at its `turn`, counted over all trees.

    All targets share these draws. So that no feature is lucky for all of them, a node goes through
    a whole permutation of the features before it draws any of them again.
    """
    permutation = draw(draw(key, node), turn // n_features)
    shuffle(scratch, 1, turn % n_features, permutation, n_features)
    return scratch[0]


@helper
def lottery(first: Any, second: Any) -> Any:
    """24 random bits from two 32-bit keys, in arithmetic that vectorises."""
    bits = np.uint32(np.uint32(first ^ second) * np.uint32(0x7FEB352D))
    bits = np.uint32(np.uint32(bits ^ np.uint32(bits >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.int32(bits >> np.uint32(8))
