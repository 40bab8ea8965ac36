"""Keep the GPU's arrays in one memory pool, and tell how much room is left.

Importing cuDF or cuML hands CuPy's allocations to RMM, which by default has no pool. Every
temporary array would then cost a call to the driver, and every release a wait for the GPU.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from gpuomics.backend.temporary import TemporarySetting, Undo


class GpuMemory(NamedTuple):
    """In bytes."""

    free: int  # for any process that uses this GPU
    pooled: int  # held by this process, ready to be used again


def gpu_memory(cupy: ModuleType) -> GpuMemory:
    """Of the current GPU. Only the pool that jobs allocate from is counted."""
    with ONE_POOL:
        pool = cupy.get_default_memory_pool()
        if cupy.cuda.get_allocator() == pool.malloc:
            pooled = pool.free_bytes()
        else:
            # RMM tells only its pool's whole size. If less is free, the engine halves the batch.
            resource = _rmm_resource()
            pooled = resource.pool_size() if hasattr(resource, "pool_size") else 0
    return GpuMemory(int(cupy.cuda.runtime.memGetInfo()[0]), int(pooled))


def import_rapids(name: str) -> ModuleType:
    """Import a module of cuDF or cuML for immediate use, and leave CuPy's allocator as it was."""
    import cupy

    allocator = cupy.cuda.get_allocator()
    try:
        return import_module(name)
    finally:
        if cupy.cuda.get_allocator() != allocator:
            cupy.cuda.set_allocator(allocator)
        # Those libraries cannot allocate from CuPy's pool, so it returns what it does not use.
        if cupy.cuda.is_available():
            cupy.get_default_memory_pool().free_all_blocks()


def _rmm_resource() -> Any:
    """Where RMM gets its memory, if CuPy allocates through RMM. Otherwise None."""
    adapter = sys.modules.get("rmm.allocators.cupy")
    if adapter and sys.modules["cupy"].cuda.get_allocator() == adapter.rmm_cupy_allocator:
        return sys.modules["rmm"].mr.get_current_device_resource()
    return None


def _use_cupys_pool() -> Undo | None:
    """A pool or an allocator that the user has set up is left in place."""
    resource = _rmm_resource()
    if resource is None or not isinstance(resource, sys.modules["rmm"].mr.CudaMemoryResource):
        return None
    cupy = sys.modules["cupy"]
    unpooled = cupy.cuda.get_allocator()
    cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
    return lambda: cupy.cuda.set_allocator(unpooled)


ONE_POOL = TemporarySetting(_use_cupys_pool)
"""Inside this context, CuPy's arrays come from a pool even if someone else has imported cuDF."""
