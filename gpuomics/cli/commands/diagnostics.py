"""`gpuomics doctor` and `gpuomics benchmark`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import ResourceError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result

_OPTIONAL = {
    "dask_cuda": "several GPUs at once",
    "cuml": "--engine library on the GPU",
    "cudf": "Parquet decoded on the GPU",
}


def register(app: typer.Typer) -> None:
    app.command()(doctor)
    add_analysis(app, benchmark, writes=("benchmark.tsv",), without=("seed", "dry_run"))


def doctor(
    check: Annotated[
        bool,
        typer.Option("--check", help="Run every kernel on each usable backend, against NumPy."),
    ] = False,
) -> None:
    """Show which backends work here, and why the others do not."""
    from gpuomics.backend import get_backend, visible_gpus
    from gpuomics.cli.execute import versions
    from gpuomics.engine.resources import allowed_cores, format_bytes, host_memory_limit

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

    from gpuomics.workflows.diagnostics import check_backend

    table = pd.concat({name: check_backend(name) for name in backends}, names=["backend"])
    typer.echo("\nLargest difference from NumPy on one thread:")
    typer.echo(table.reset_index().to_string(index=False))
    return bool((table["result"] == "ok").all())


def benchmark(
    shared: Shared,
    seconds: Annotated[
        float, typer.Option(min=0, help="The least time for each measurement.")
    ] = 2.0,
) -> "Result":
    """Measure models per second for each kernel, by worker count."""
    from gpuomics.engine.context import changed
    from gpuomics.workflows.diagnostics import benchmark_kernels

    with changed(checkpoints=None):  # a reloaded batch would look infinitely fast
        result = benchmark_kernels(shared.backend, shared.jobs, seconds)
    typer.echo(result.tables["benchmark"].reset_index().round(1).to_string(index=False))
    return result
