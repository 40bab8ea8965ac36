"""One fraction done for a whole run, however its jobs are nested."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpuomics.engine.context import changed, current


def report(fraction: float, label: str, typical: bool = True) -> None:
    """Say how much of the current stage is done, and whether its last step tells the pace.

    One that was reloaded, or that waited for the compiler, does not.
    """
    listener = current().on_progress
    if listener is not None:
        listener(fraction, label, typical)


class Stages:
    """Divide the current stage among steps, in proportion to their expected times."""

    def __init__(self, weights: Sequence[float]) -> None:
        total = sum(weights) or 1
        self._shares = iter([weight / total for weight in weights])
        self._done = 0.0

    @contextmanager
    def next(self, name: str = "") -> Iterator[None]:
        """Run the next step."""
        outer, start, share = current().on_progress, self._done, next(self._shares)
        self._done += share

        def listener(fraction: float, label: str, typical: bool) -> None:
            if outer is not None:
                outer(start + share * fraction, f"{name}: {label}" if name else label, typical)

        with changed(on_progress=listener):
            yield
