"""`gpuomics doctor`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from gpuomics.errors import ResourceError

_OPTIONAL = {
    "dask_cuda": "several GPUs at once",
    "cuml": "--engine library on the GPU",
    "cudf": "Parquet decoded on the GPU",
}


def doctor(
    check: Annotated[
        bool,
        typer.Option("--check", help="Run every kernel on each usable backend, against NumPy."),
    ] = False,
) -> None:
    """Show which backends work here, and why the others do not."""
    from gpuomics.backend import get_backend, visible_gpus
    from gpuomics.engine.resources import allowed_cores, format_bytes, host_memory_limit
    from gpuomics.interface.execution import versions

    lines, usable = {}, []
    for name in ("numpy", "cupy"):
        try:
            lines[f"backend {name}"] = f"usable: {get_backend(name).device}"
            usable.append(name)
        except ResourceError:
            lines[f"backend {name}"] = f"not usable: {get_backend('auto').reason}"
    lines |= {
        "auto chooses": get_backend("auto").name,
        "GPUs visible": str(visible_gpus()),
        "cores allowed": str(allowed_cores()),
        "memory limit": format_bytes(host_memory_limit()),
        **versions(),
    }
    for module, use in _OPTIONAL.items():
        lines.setdefault(module, "installed" if find_spec(module) else f"not installed (for {use})")
    for name, value in lines.items():
        typer.echo(f"{name:<15}{value}")
    if check and not _check(usable):
        raise typer.Exit(1)


def _check(backends: list[str]) -> bool:
    import pandas as pd

    from gpuomics.diagnostics.kernels import check_backend

    table = pd.concat({name: check_backend(name) for name in backends}, names=["backend"])
    typer.echo("\nLargest difference from NumPy on one thread:")
    typer.echo(table.reset_index().to_string(index=False))
    return bool((table["result"] == "ok").all())
