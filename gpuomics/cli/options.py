"""The options that all analyses share, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    import pandas as pd

    from gpuomics.tables.matrix import Matrix

_OF_COMPUTING = ("backend", "jobs", "scheduler", "memory_limit", "dry_run")


@dataclass(frozen=True)
class Shared:
    """An analysis gets these as its first argument."""

    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
    seed: Annotated[int, typer.Option(min=0, help="The seed of every random draw.")] = 0
    backend: Annotated[
        Literal["auto", "numpy", "cupy"] | None,
        typer.Option(help="CPU (numpy) or GPU (cupy). By default GPUOMICS_BACKEND, or else auto."),
    ] = None
    jobs: Annotated[
        int | None, typer.Option(help="Threads or workers. By default, all allowed cores or GPUs.")
    ] = None
    scheduler: Annotated[
        str | None,
        typer.Option(
            help="threads, processes, cuda, or a Dask scheduler's address or file. By default "
            "threads, or cuda if several GPUs are visible."
        ),
    ] = None
    memory_limit: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="Such as 8GiB, for each machine or GPU. By default, what the cgroup, Slurm or "
            "the GPU allows.",
        ),
    ] = None
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate time and memory, and write nothing.")
    ] = False

    def read(self, path: Path, scale: Literal["any", "log"] = "any") -> "Matrix":
        """A matrix file, on the GPU if that is where it can be decoded and will be used."""
        from gpuomics.backend import get_backend
        from gpuomics.io.matrices import load_matrix

        on_gpu = self.scheduler == "threads" and get_backend(self.backend).name == "cupy"
        return load_matrix(path, on_gpu)

    def read_label(self, path: Path, column: str) -> "pd.Series":
        """One column, as text, of a table with a row per sample."""
        from gpuomics.io.annotations import read_label

        return read_label(path, column)

    def read_names(self, path: Path) -> list[str]:
        """A list of features."""
        from gpuomics.io.annotations import read_names

        return read_names(path)

    @property
    def compute(self) -> dict[str, Any]:
        """The parameters that tell an estimator where to run."""
        return {"backend": self.backend, "n_jobs": self.jobs}


@dataclass(frozen=True)
class Analysis:
    """A command that returns a result."""

    function: Callable[..., Any]
    writes: tuple[str, ...]  # files that are checked for before the work starts
    computes: bool


def add_analysis(
    app: typer.Typer,
    function: Callable[..., Any],
    writes: tuple[str, ...],
    computes: bool = True,
    without: tuple[str, ...] = (),
) -> None:
    """Register `function(shared, **own_options)`, which returns a `Result`, as a command."""
    _, *own = inspect.signature(function).parameters.values()
    skipped = without if computes else without + _OF_COMPUTING
    shared = [p for p in inspect.signature(Shared).parameters.values() if p.name not in skipped]

    def command(context: typer.Context, **options: Any) -> None:
        from gpuomics.cli.execute import execute

        common = Shared(**{parameter.name: options[parameter.name] for parameter in shared})
        specific = {parameter.name: options[parameter.name] for parameter in own}
        execute(Analysis(function, writes, computes), common, specific, context.obj == REUSE)

    parameters = [inspect.signature(command).parameters["context"]]
    parameters += [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = function.__doc__
    app.command(function.__name__)(command)


REUSE = "reuse finished results"
"""The context object of a command that is one step of several."""
