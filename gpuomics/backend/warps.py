"""The team functions of `items`, for the 32 threads of a CUDA warp."""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda

WARP = 32
EVERY_THREAD = 0xFFFFFFFF


def _member() -> Any:
    return np.int64(cuda.threadIdx.x & (WARP - 1))  # the mask tells the compiler its range


def _sync() -> None:
    cuda.syncwarp(EVERY_THREAD)


def _read(value: Any, source: Any) -> Any:
    return cuda.shfl_sync(EVERY_THREAD, value, source)


def _ballot(flag: Any) -> Any:
    return np.uint64(np.uint32(cuda.ballot_sync(EVERY_THREAD, flag)))


def _count(flag: Any) -> Any:
    flags = np.uint32(cuda.ballot_sync(EVERY_THREAD, flag))
    earlier = np.uint32(flags & cuda.lanemask_lt())
    return np.int64(cuda.popc(earlier)), np.int64(cuda.popc(flags))


def _add(array: Any, index: Any, amount: Any) -> Any:
    return cuda.atomic.add(array, index, amount)


def _fence() -> None:
    cuda.threadfence()


def _shared_array(shape: Any, dtype: Any) -> Any:
    return cuda.shared.array(shape, dtype)


@cache
def team_functions() -> dict[str, Any]:
    """What `Dialect.replaced` binds on a GPU."""
    compiled = cuda.jit(device=True, forceinline=True)
    return {
        "TEAM": WARP,
        "member": compiled(_member),
        "team_sync": compiled(_sync),
        "team_read": compiled(_read),
        "team_ballot": compiled(_ballot),
        "team_count": compiled(_count),
        "team_add": compiled(_add),
        "team_fence": compiled(_fence),
        # Numba itself inlines this one, so that the shape stays a literal.
        "team_array": cuda.jit(device=True, inline="always")(_shared_array),
    }
