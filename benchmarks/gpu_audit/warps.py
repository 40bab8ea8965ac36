"""Run a warp of work items as plain Python, and see which memory its threads touch together.

The n-th time that each thread passes one place in the code counts as one request, as if they ran
in step. A request costs a transaction for each 32-byte sector that it touches: 1 if all threads
read one value, 8 for 32 neighbouring float64s, and 32 if each reads its own row.
"""

import sys
import warnings
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

WARP = 32
SECTOR = 32
MOST_ACCESSES = 8000
"""Of each thread. The rest of its work is not followed."""


class Traffic(NamedTuple):
    """By line of the source."""

    requests: Counter
    sectors: Counter
    accesses: Counter


class _Enough(Exception):
    pass


class _Thread:
    def __init__(self) -> None:
        self.sectors: dict[tuple, list[int]] = defaultdict(list)
        self.left = MOST_ACCESSES

    def touch(self, address: int) -> None:
        frame = sys._getframe(2)
        self.sectors[frame.f_code, frame.f_lineno, frame.f_lasti].append(int(address) // SECTOR)
        self.left -= 1
        if not self.left:
            raise _Enough


class _Recording:
    """An array that tells the running thread the address of each element that is touched."""

    def __init__(self, values: np.ndarray, addresses: np.ndarray, threads: list[_Thread]) -> None:
        self._values, self._addresses, self._threads = values, addresses, threads

    def __getattr__(self, name: str) -> Any:
        return getattr(self._values, name)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Any) -> Any:
        address = self._addresses[index]
        if address.ndim:
            return _Recording(self._values[index], address, self._threads)
        self._threads[-1].touch(address)
        return self._values[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._threads[-1].touch(self._addresses[index])
        self._values[index] = value


def snapshot(value: Any) -> Any:
    """A launch's arguments before it changes them, with each array's strides."""
    if isinstance(value, np.ndarray):
        return [value.copy(), value.strides]
    return _mapped(snapshot, value)


def trace_warp(item: Any, count: int, arguments: Any) -> Traffic:
    """The middle warp of a launch, from a `snapshot` of its arguments."""
    threads: list[_Thread] = []

    def recording(value: Any) -> Any:
        if not isinstance(value, list):
            return _mapped(recording, value)
        values, strides = value
        axes = np.indices(values.shape, sparse=True)
        addresses = sum(axis * stride for axis, stride in zip(axes, strides, strict=True))
        return _Recording(values, addresses, threads)

    arguments, first = recording(arguments), count // (2 * WARP) * WARP
    for index in range(first, min(first + WARP, count)):
        threads.append(_Thread())
        with suppress(_Enough), warnings.catch_warnings(action="ignore"):  # integers wrap
            item(index, *arguments)
    traffic = Traffic(Counter(), Counter(), Counter())
    for place in {place for thread in threads for place in thread.sectors}:
        line = Path(place[0].co_filename).name, place[1]
        visits = [thread.sectors[place] for thread in threads]
        traffic.requests[line] += max(map(len, visits))
        traffic.sectors[line] += len({request for own in visits for request in enumerate(own)})
        traffic.accesses[line] += sum(map(len, visits))
    return traffic


def _mapped(function: Any, value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    parts = [function(part) for part in value]
    return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
