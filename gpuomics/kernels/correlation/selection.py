"""Order statistics without sorting."""

from typing import Any

import numpy as np

from gpuomics.backend.items import helper


@helper
def count_around(values: Any, size: Any, low: Any, high: Any) -> Any:
    """How many of the first `size` values are below `low`, and how many are at most `high`."""
    below = at_most = 0
    for place in range(np.uint32(size)):
        below += values[place] < low
        at_most += values[place] <= high
    return below, at_most


@helper
def neighbours(values: Any, rank: Any, pivot: Any, kept: Any) -> Any:
    """The values of `rank` and `rank + 1`, counted from 0 without the NaN, by quickselect.

    Any first `pivot` serves, but one just inside the wanted tail saves most of the work. `kept` is
    scratch space. No branch depends on a single value.
    """
    size = np.uint32(len(values))
    while True:
        below, at_most = count_around(values, size, pivot, pivot)
        if below <= rank + 1 and rank < at_most:
            break
        side, taken = (1.0 if rank < below else -1.0), np.uint64(0)
        for place in range(size):
            kept[taken] = value = values[place]
            taken += np.uint64(side * value < side * pivot)
        values, size, rank = kept, np.uint32(taken), (rank if rank < below else rank - at_most)
        a, b, c = kept[0], kept[size >> 1], kept[size - 1]
        pivot = max(min(a, b), min(max(a, b), c))
    lower, upper = -np.inf, np.inf
    for place in range(size):
        value = values[place]
        lower = value if (value < pivot) & (value > lower) else lower
        upper = value if (value > pivot) & (value < upper) else upper
    return (lower if rank < below else pivot), (pivot if rank + 1 < at_most else upper)
