"""Settings of the whole process, changed only for as long as gpuomics is working."""

import threading
from collections.abc import Callable

Undo = Callable[[], object]


class TemporarySetting:
    """A context manager that many threads may be inside. The last one to leave undoes the change.

    `change` runs whenever a thread enters. It returns a function that undoes what it did, or None
    if there was nothing to do.
    """

    def __init__(self, change: Callable[[], Undo | None]) -> None:
        self._change, self._lock = change, threading.Lock()
        self._users = 0
        self._undo: list[Undo] = []

    def __enter__(self) -> None:
        with self._lock:
            if undo := self._change():
                self._undo.append(undo)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            while self._undo and not self._users:
                self._undo.pop()()
