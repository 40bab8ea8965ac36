"""Counter-based random draws: a value depends on its key and counter, never on who asks first."""

from typing import Any

import numpy as np

from gpuomics.backend.items import helper

SHUFFLE_ROUNDS = 8


@helper
def draw(key: Any, counter: Any) -> Any:
    """Element `counter` of the SplitMix64 stream that starts at `key`."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def below(bits: Any, size: Any) -> Any:
    """An integer in `0 .. size - 1` from the upper half of `bits`."""
    return np.int32(((bits >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32))


@helper
def reflect(value: Any, pivot: Any, size: Any) -> Any:
    """`pivot - value` modulo `size`, which is its own inverse."""
    mirrored = np.int32(pivot - value)
    return np.int32(mirrored + size) if mirrored < 0 else mirrored


@helper
def swap_or_not(value: Any, bits: Any, size: Any) -> Any:
    """One round of the swap-or-not shuffle of `0 .. size - 1`; also its own inverse."""
    partner = reflect(value, below(bits, size), size)
    coin = np.int32(np.int32(max(value, partner) + 1) * np.int32(bits))
    return partner if coin < 0 else value


@helper
def shuffle(values: Any, count: Any, first: Any, key: Any, size: Any) -> None:
    """Fill `values` with `count` elements, from `first` on, of `key`'s permutation of `size`.

    Nothing is stored between calls, so drawing without replacement needs no memory.
    """
    pivot = below(key, size)
    for lane in range(count):
        values[lane] = reflect(np.int32(first + lane), pivot, size)
    for turn in range(SHUFFLE_ROUNDS):
        bits = draw(key, turn)
        for lane in range(count):
            values[lane] = swap_or_not(values[lane], bits, size)


@helper
def place_in_shuffle(value: Any, key: Any, size: Any) -> Any:
    """Where `value` stands in the permutation that `shuffle` lists."""
    for turn in range(SHUFFLE_ROUNDS - 1, -1, -1):
        value = swap_or_not(value, draw(key, turn), size)
    return reflect(value, below(key, size), size)
