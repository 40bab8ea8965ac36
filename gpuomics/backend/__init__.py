"""Choose NumPy or CuPy at run time, and compile and launch work items on it."""

from gpuomics.backend.choice import Backend, get_backend, requested_backend, visible_gpus
from gpuomics.tables.arrays import Array

__all__ = ["Array", "Backend", "get_backend", "requested_backend", "visible_gpus"]
