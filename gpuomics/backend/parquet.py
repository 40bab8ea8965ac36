"""Parquet is decoded on the GPU when the work runs there."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from gpuomics.backend.gpu_memory import import_rapids


def read_parquet(path: Path, on_gpu: bool) -> Any:
    """A cuDF frame if `on_gpu` and cuDF is installed, else a pandas one."""
    if on_gpu and find_spec("cudf"):
        return import_rapids("cudf").read_parquet(path)
    return pd.read_parquet(path)
