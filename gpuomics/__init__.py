"""Batched proteogenomic modelling on GPUs and CPUs.

`__init__.pyi` lists the public names. Each is imported on first use, so that `gpuomics --help`
loads no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
