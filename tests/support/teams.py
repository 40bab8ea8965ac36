"""Run team items with many members, without a GPU.

The members are coroutines that run the item as plain Python, each until it has to wait for the
others. That is slow, so keep inputs tiny. Every launch runs twice, with the members in rising and
in falling order. If a `team_sync` is missing, the two usually leave different results.
"""

import numpy as np
from greenlet import getcurrent, greenlet

from gpuomics.backend import items
from tests.support import strict_cupy


class TeamError(AssertionError):
    """The item would hang a GPU, or give results that depend on timing."""


def install(monkeypatch, size=32):
    """Make the "cupy" backend the stand-in, with teams of `size`, a power of two."""

    def launch(item, count, arguments, width):
        if items.is_team_item(item):
            launch_teams(item, count, strict_cupy.unwrap(arguments), size)
        else:
            strict_cupy.launch_on_cpu(item, count, arguments, width)

    return strict_cupy.install(monkeypatch, launch)


def launch_teams(item, count, arguments, size):
    arrays = list(_writeable_arrays(arguments))
    before, outcomes = [array.copy() for array in arrays], []
    for order in (range(size), range(size - 1, -1, -1)):
        for array, values in zip(arrays, before, strict=True):
            array[...] = values
        team = _Team(item, order)
        for index in range(count):
            team.run(index, arguments)
        outcomes.append([array.tobytes() for array in arrays])
    if outcomes[0] != outcomes[1]:
        raise TeamError(f"The result of {item.__name__} depends on the order of its members.")


def _writeable_arrays(value):
    if isinstance(value, tuple):
        for part in value:
            yield from _writeable_arrays(part)
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        yield value


ITEM = None


def _entry(index, arguments):
    with np.errstate(all="ignore"):  # compiled code does not warn either
        ITEM(index, *arguments)


class _Team:
    def __init__(self, item, order):
        self.order = order
        names = {
            "TEAM": len(order),
            "member": lambda: getcurrent().number,
            "team_sync": lambda: _meet("team_sync", None),
            "team_read": _read,
            "team_ballot": lambda flag: np.uint64(_ballot(flag)),
            "team_count": _count,
            "team_array": self._array,
        }
        dialect = items.Dialect(1, _unwritten, lambda code: code, lambda code: code, names)
        self.entry = items.bind(_entry, item, dialect)

    def run(self, index, arguments):
        self.shared = []
        members = [greenlet(self.entry) for _ in self.order]
        for number, own in enumerate(members):
            own.number, own.arrays_taken = number, 0
        message = index, arguments
        while True:
            waits = {number: members[number].switch(*message) for number in self.order}
            places = {wait[0] if wait else "the end" for wait in waits.values()}
            if len(places) > 1:
                raise TeamError(f"The members have parted: they wait at {sorted(places)}.")
            if members[0].dead:
                return
            message = ([waits[number][1] for number in range(len(members))],)

    def _array(self, shape, dtype):
        own = getcurrent()
        if own.arrays_taken == len(self.shared):
            self.shared.append(_unwritten(shape, dtype))
        own.arrays_taken += 1
        return self.shared[own.arrays_taken - 1]


def _unwritten(shape, dtype):
    """NaN or all ones, so that a read before the first write shows."""
    array = np.empty(shape, dtype)
    array.view(np.uint8)[...] = 255
    return array


def _meet(operation, value):
    """Wait for the other members, and return the values of all."""
    return getcurrent().parent.switch((operation, value))


def _read(value, source):
    return _meet("team_read", value)[source]


def _ballot(flag):
    return sum(1 << number for number, own in enumerate(_meet("team_ballot", flag)) if own)


def _count(flag):
    flags = _ballot(flag)
    return (flags & ((1 << getcurrent().number) - 1)).bit_count(), flags.bit_count()
