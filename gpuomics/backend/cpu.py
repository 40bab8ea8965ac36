"""The CPU launcher: Numba compiles a loop over work items, and LLVM vectorises their lanes."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm

from gpuomics.backend.cache import cached
from gpuomics.backend.items import Dialect, bind
from gpuomics.backend.numba_internals import (
    SHORTCUTS,
    WithFallback,
    cpu_options,
    prefetch_instruction,
    stack_array,
)

ITEM: Any = None


def _entry(count: int, arguments: tuple[Any, ...]) -> None:
    for index in range(count):
        ITEM(index, *arguments)


@cache
def kernel(item: Callable[..., None], width: int, shortcuts: frozenset[str] = SHORTCUTS) -> Any:
    """The compiled loop over `item`, cached on disk. Without `shortcuts` it is plain Numba."""
    # No fast-math, which would let results depend on the width.
    jit = partial(numba.njit, error_model="numpy")
    for_loop, for_item, for_helpers = cpu_options(shortcuts, width)
    # Numba inlines the helpers, or LLVM would optimise each of them again for every caller.
    compile_helper = jit(inline="always", **for_helpers)
    compile_item = jit(forceinline=True, **for_item)
    scratch = stack_array() if "stack arrays" in shortcuts else np.empty
    replaced = {"prefetch": prefetch_instruction()} if "prefetch" in shortcuts else {}
    entry = bind(_entry, item, Dialect(width, scratch, compile_item, compile_helper, replaced))
    return cached(jit, entry, nogil=True, **for_loop)


def launch(item: Callable[..., None], count: int, arguments: tuple[Any, ...], width: int) -> None:
    """Run items `0 .. count - 1` on the calling thread, without the GIL."""
    _launcher(item, width)(count, arguments)


@cache
def _launcher(item: Callable[..., None], width: int) -> WithFallback:
    return WithFallback(
        lambda *call: kernel(item, width)(*call),
        lambda *call: kernel(item, width, frozenset())(*call),
    )


def native_width() -> int:
    """Four vector registers of 32-bit lanes: enough to hide latency, too few to spill."""
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    if features is None:
        features = llvm.get_host_cpu_features().flatten()
    return 64 if "+avx512bw" in features else 32


def name() -> str:
    """The processor family that kernels are compiled for."""
    return str(llvm.get_host_cpu_name())
