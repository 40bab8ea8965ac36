"""A folder for each analysis. Its `api.py` declares the public function, and so the command."""

from importlib import import_module
from pathlib import Path

from gpuomics.interface.declaration import ANALYSES
from gpuomics.interface.parameters import Analysis


def all_analyses() -> dict[str, Analysis]:
    """By name. A folder that holds several analyses has a `<name>_api.py` for each."""
    for path in sorted(Path(__file__).parent.glob("*/*api.py")):
        import_module(f"{__name__}.{path.parent.name}.{path.stem}")
    return ANALYSES
