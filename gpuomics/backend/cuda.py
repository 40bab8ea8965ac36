"""The CUDA launcher: a thread per work item. No other module names the CUDA compiler."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import config, cuda

from gpuomics.backend.cache import cached
from gpuomics.backend.items import Dialect, bind, local_array

THREADS_PER_BLOCK = 128

ITEM: Any = None


def _entry(count: int, arguments: tuple[Any, ...]) -> None:
    index = cuda.grid(1)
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
    """Run items `0 .. count - 1` on CuPy's current stream, reading its arrays in place."""
    import cupy

    pointer = cupy.cuda.get_current_stream().ptr
    launch_on_stream(item, count, arguments, cuda.external_stream(pointer) if pointer else 0)


def launch_on_stream(
    item: Callable[..., None], count: int, arguments: tuple[Any, ...], stream: Any
) -> None:
    """Launch enough blocks for `count` items."""
    threads = min(count, THREADS_PER_BLOCK)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size")  # the user cannot enlarge a small job
        configured = kernel(item)[-(-count // threads), threads, stream]
    configured(count, arguments)
