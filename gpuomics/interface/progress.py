"""Progress with the time remaining: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpuomics.engine.context import changed

LOG_SECONDS = 10.0
LEAST_TIMED_SECONDS = 2.0
"""A job's first batches are tiny, and mostly overhead."""


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the progress of the work inside a `with` block on standard error."""
    clock = _Clock()
    with _bar() if sys.stderr.isatty() else _log() as show:

        def listener(fraction: float, label: str, typical: bool) -> None:
            show(fraction, label, clock.remaining(fraction, typical))

        with changed(on_progress=listener):
            yield


def format_duration(seconds: float) -> str:
    """As hours:minutes:seconds."""
    minutes, seconds = divmod(round(max(seconds, 0)), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"


class _Clock:
    """Extrapolates from typical steps alone: neither compiling nor reloading says much."""

    def __init__(self) -> None:
        self._fraction = self._computed = self._seconds = 0.0
        self._stepped: float | None = None

    def remaining(self, fraction: float, typical: bool) -> str:
        step, self._fraction, now = fraction - self._fraction, fraction, time.monotonic()
        if step < -1e-9:  # another fit in the same block
            self._stepped, self._computed, self._seconds = None, 0.0, 0.0
        elif step > 0:
            if typical and self._stepped is not None:
                self._computed += step
                self._seconds += now - self._stepped
            self._stepped = now
        if fraction > 1 - 1e-9:
            return "done"
        if self._seconds < LEAST_TIMED_SECONDS:
            return "estimating the time"
        return f"{format_duration(self._seconds / self._computed * (1 - fraction))} remaining"


Show = Callable[[float, str, str], None]


@contextmanager
def _bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[remaining]}"),
    )
    with Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2
    ) as bar:
        task = bar.add_task("starting", total=1, remaining="")
        yield lambda done, label, left: bar.update(
            task, completed=done, description=label, remaining=left
        )


@contextmanager
def _log() -> Iterator[Show]:
    last_line, finished = -LOG_SECONDS, False

    def show(fraction: float, label: str, remaining: str) -> None:
        nonlocal last_line, finished
        ends = fraction > 1 - 1e-9
        if time.monotonic() - last_line >= LOG_SECONDS or (ends and not finished):
            last_line, finished = time.monotonic(), ends
            print(f"{fraction:4.0%} {label}, {remaining}", file=sys.stderr, flush=True)

    yield show
