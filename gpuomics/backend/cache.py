"""Compiled kernels on disk, and the time spent on compiling them."""

import os
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

from gpuomics.backend.numba_internals import wrap_compiling, wrap_saving

_CHOOSING_FOLDER = threading.Lock()


class _CompilingClock(threading.local):
    seconds = 0.0


_compiling = _CompilingClock()


def compiling_seconds() -> float:
    """What this thread has spent on compiling or loading kernels, or waiting for one that did."""
    return _compiling.seconds


def cached(jit: Callable[..., Any], entry: FunctionType, **options: Any) -> Any:
    """`jit(entry)`, kept on disk. The entry is named `<kernel>_<digest of its sources>`."""
    import numba

    name = entry.__qualname__
    entry.__qualname__ += f".{numba.__version__}"  # environments may share a checkout
    dispatcher = _jit_with_folder(partial(jit, cache=True, **options), entry, numba.config)
    if dispatcher is None:
        message = "Compiled kernels cannot be cached. Set NUMBA_CACHE_DIR to a writable folder."
        warnings.warn(message, stacklevel=1)
        dispatcher = jit(**options)(entry)
    else:
        wrap_saving(dispatcher, partial(_save, name))
    wrap_compiling(dispatcher, _timed)
    return dispatcher


def _jit_with_folder(jit: Callable[[], Any], entry: FunctionType, config: Any) -> Any:
    """Numba tries NUMBA_CACHE_DIR, the package's folder and the user's. We add a temporary one."""
    with _CHOOSING_FOLDER:
        with suppress(RuntimeError):
            return jit()(entry)
        usual = config.CACHE_DIR
        try:
            config.CACHE_DIR = str(_private_temporary_folder())
            return jit()(entry)
        except (RuntimeError, OSError):
            return None
        finally:
            config.CACHE_DIR = usual


def _private_temporary_folder() -> Path:
    """Code from this folder is run, so only this user may write to it."""
    if sys.platform == "win32":  # each user has their own
        return Path(tempfile.gettempdir(), "gpuomics-kernels")
    folder = Path(tempfile.gettempdir(), f"gpuomics-kernels-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(folder)
    return folder


def _timed(compile_for: Callable[..., Any], *signature: Any) -> Any:
    began = time.perf_counter()
    try:
        return compile_for(*signature)
    finally:
        _compiling.seconds += time.perf_counter() - began


def _save(name: str, save: Callable[..., None], folder: Path, *overload: Any) -> None:
    """Keep a new kernel, and delete those compiled from its earlier sources."""
    try:
        with _locked(folder / "kernels.lock"):
            save(*overload)
        for path in folder.glob(f"*.{name.rpartition('_')[0]}_*.nb[ic]"):
            if f".{name}." not in path.name:
                path.unlink(missing_ok=True)
    except OSError as error:
        message = f"Compiled kernels cannot be cached in {folder} ({error.strerror})."
        warnings.warn(f"{message} Set NUMBA_CACHE_DIR to another folder.", stacklevel=1)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Two processes that save at once can leave one processor's code under another's name."""
    with path.open("a") as file:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
        yield
