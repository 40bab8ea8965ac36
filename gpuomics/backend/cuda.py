"""The CUDA launcher: a thread per work item, or a warp per team item."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numba import config, cuda

from gpuomics.backend.cache import cached
from gpuomics.backend.items import REGISTER_LIMITS, Dialect, bind, is_team_item, local_array
from gpuomics.backend.numba_internals import (
    DirectLaunch,
    WithFallback,
    load_numba_cuda_under_any_numpy,
)
from gpuomics.backend.warps import WARP, team_functions

LARGEST_BLOCK = 128
LEAST_BLOCKS = 512
"""About four for each multiprocessor of an H100. A block runs on one, and shares its cache."""
LAST_INDEX = 2**32 - 1

ITEM: Any = None

load_numba_cuda_under_any_numpy()


def _entry(count: int, arguments: tuple[Any, ...]) -> None:
    index = cuda.grid(1) & LAST_INDEX  # so that the compiler may use 32-bit arithmetic
    if index < count:
        ITEM(index, *arguments)


def _team_entry(count: int, arguments: tuple[Any, ...]) -> None:
    ITEM(np.int64(np.uint32(cuda.blockIdx.x)), *arguments)  # each block is one team


def _local_array(shape: Any, dtype: Any) -> Any:
    return cuda.local.array(shape, dtype)


@cache
def kernel(item: Callable[..., None]) -> Any:
    """The kernel around `item`, cached on disk."""
    if config.ENABLE_CUDASIM:
        device_function, scratch = cuda.jit(device=True), local_array
    else:
        device_function = cuda.jit(device=True, forceinline=True)
        scratch = cuda.jit(device=True, inline="always")(_local_array)  # its shape stays a literal
    team = team_functions() if _takes_a_warp(item) else {}
    dialect = Dialect(1, scratch, device_function, device_function, team)
    entry = bind(_team_entry if team else _entry, item, dialect)
    if config.ENABLE_CUDASIM:
        return cuda.jit(entry)
    return cached(cuda.jit, entry, max_registers=REGISTER_LIMITS.get(item))


def launch(item: Callable[..., None], count: int, arguments: tuple[Any, ...], width: int) -> None:
    """Run items `0 .. count - 1` on CuPy's current stream, reading its arrays in place.

    The host does not wait for them.
    """
    import cupy

    shape = team_grid(count) if _takes_a_warp(item) else grid(count)
    _launcher(item)(shape, cupy.cuda.get_current_stream().ptr, count, arguments)


@cache
def _launcher(item: Callable[..., None]) -> Callable[..., None]:
    through_numba = partial(_launch_through_numba, kernel(item))
    if config.ENABLE_CUDASIM:
        return through_numba
    return WithFallback(DirectLaunch(kernel(item)), through_numba)


def _launch_through_numba(
    dispatcher: Any, shape: tuple[int, int], stream: int, count: int, arguments: tuple[Any, ...]
) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size")  # the user cannot enlarge a small job
        configured = dispatcher[*shape, cuda.external_stream(stream) if stream else 0]
    configured(count, arguments)


def grid(count: int) -> tuple[int, int]:
    """Blocks, and threads in each. A small launch gets small blocks, to reach the whole GPU."""
    if count > LAST_INDEX:
        raise MemoryError(f"{count:,} threads are too many for one launch")  # halves the batch
    threads = min(LARGEST_BLOCK, 2 ** (max(count // LEAST_BLOCKS, 1).bit_length() - 1))
    return -(-count // threads), threads


def team_grid(count: int) -> tuple[int, int]:
    """A block of one warp for each team, so that a team can have shared memory of its own."""
    if count > LAST_INDEX // 2:
        raise MemoryError(f"{count:,} teams are too many for one launch")
    return count, WARP


def _takes_a_warp(item: Callable[..., None]) -> bool:
    """Numba's simulator has no warp operations, so there a team has one member."""
    return is_team_item(item) and not config.ENABLE_CUDASIM
