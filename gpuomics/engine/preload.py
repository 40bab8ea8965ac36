"""Imported once by the process that local workers are forked from, to spare each of them that."""

import gc

import sklearn.base  # noqa: F401

import gpuomics.engine.dask_pool  # noqa: F401
from gpuomics.backend import get_backend

get_backend("numpy").prove()  # never the GPU's: a CUDA context does not survive a fork
gc.freeze()
