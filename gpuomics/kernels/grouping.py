"""How much of a batch a kernel takes at once."""

import numpy as np

from gpuomics.backend import Backend

CACHE_BYTES = 2**22


def groups(backend: Backend, count: int, bytes_each: int) -> list[slice]:
    """On a CPU, as many models as stay in its cache. On a GPU all of them, to fill it."""
    step = max(1, CACHE_BYTES // bytes_each) if backend.xp is np else count
    return [slice(start, start + step) for start in range(0, count, step)]
