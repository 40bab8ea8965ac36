"""BLAS's threads, whose number changes how its results are rounded."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from gpuomics.backend.temporary import TemporarySetting, Undo


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context in which native libraries start no threads of their own."""
    # OpenMP keeps a limit for each thread, but BLAS has one for the whole process.
    with _libraries("openmp", len(sys.modules)).limit(limits=1), _BLAS_LIMIT:
        yield


def _limit_blas() -> Undo | None:
    libraries = _libraries("blas", len(sys.modules)).lib_controllers
    usual = {library: threads for library in libraries if (threads := library.num_threads) != 1}
    if not usual:
        return None
    _set_threads(dict.fromkeys(usual, 1))
    return lambda: _set_threads(usual)


def _set_threads(threads: dict[Any, int]) -> None:
    for library, count in threads.items():
        # threadpoolctl 3.8 obeys only the thread that first set OpenBLAS's limit.
        # Here any thread may be the first to start a batch, and any other the last to finish one.
        release = getattr(library, "clear_controlling_thread", lambda force: None)
        release(force=True)
        library.set_num_threads(count)
        release(force=True)


_BLAS_LIMIT = TemporarySetting(_limit_blas)


@lru_cache(maxsize=2)
def _libraries(interface: str, modules_loaded: int) -> Any:
    return _all_libraries(modules_loaded).select(user_api=interface)


@lru_cache(maxsize=1)
def _all_libraries(modules_loaded: int) -> Any:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController()
