"""The CUDA launcher: a thread per work item. No other module names the CUDA compiler."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import config, cuda

from gpuomics.backend.cache import cached
from gpuomics.backend.items import Dialect, bind, local_array

LARGEST_BLOCK = 128
LEAST_BLOCKS = 512
"""About four for each multiprocessor of an H100. A block runs on one, and shares its cache."""
LAST_INDEX = 2**32 - 1

ITEM: Any = None

# numba-cuda 0.30 cannot compile without this alias, which NumPy 2.5 dropped.
vars(np).setdefault("row_stack", np.vstack)


def _entry(count: int, arguments: tuple[Any, ...]) -> None:
    index = cuda.grid(1) & LAST_INDEX  # so that the compiler may use 32-bit arithmetic
    if index < count:
        ITEM(index, *arguments)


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
    entry = bind(_entry, item, Dialect(1, scratch, device_function, device_function))
    return cuda.jit(entry) if config.ENABLE_CUDASIM else cached(cuda.jit, entry)


def launch(item: Callable[..., None], count: int, arguments: tuple[Any, ...], width: int) -> None:
    """Run items `0 .. count - 1` on CuPy's current stream, reading its arrays in place.

    They are passed by DLPack on their own stream, so the host does not wait.
    """
    import cupy

    blocks, threads = grid(count)
    pointer = cupy.cuda.get_current_stream().ptr
    stream = cuda.external_stream(pointer) if pointer else 0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size")  # the user cannot enlarge a small job
        configured = kernel(item)[blocks, threads, stream]
    configured(count, arguments)


def grid(count: int) -> tuple[int, int]:
    """Blocks, and threads in each. A small launch gets small blocks, to reach the whole GPU."""
    if count > LAST_INDEX:
        raise MemoryError(f"{count:,} threads are too many for one launch")  # halves the batch
    threads = min(LARGEST_BLOCK, 2 ** (max(count // LEAST_BLOCKS, 1).bit_length() - 1))
    return -(-count // threads), threads
