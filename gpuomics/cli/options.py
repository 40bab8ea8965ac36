"""The options that all analyses share, declared once."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from gpuomics.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from gpuomics.io.reader import Reader
    from gpuomics.tables.matrix import Matrix

_OF_COMPUTING = ("backend", "jobs", "scheduler", "memory_limit", "dry_run")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How the input files are read."""

    id_map: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Two columns: names of features, and their new names."),
    ] = None
    sample_map: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Two columns: names of samples, and their new names."),
    ] = None
    samples_in_rows: Annotated[
        bool, typer.Option("--samples-in-rows", help="The matrices hold samples x features.")
    ] = False
    id_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that names a matrix's rows.")
    ] = None
    quantity: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Where a file has several: lfq (the default), ibaq, intensity, an h5ad layer...",
        ),
    ] = None
    duplicates: Annotated[
        Literal["most-complete", "mean", "sum", "first", "error"] | None,
        typer.Option(help="For features of one name. By default, the row with the most values."),
    ] = None
    protein_groups: Annotated[
        Literal["first", "keep", "drop"] | None,
        typer.Option(
            help="Call P1;P2 by its first member (the default), keep that name, or drop it."
        ),
    ] = None
    scale: Annotated[
        Literal["log", "counts", "linear", "intensities"] | None,
        typer.Option(
            help="What the matrices hold; all but log are transformed to log2. By default it is "
            "recognised, where the method expects logarithms."
        ),
    ] = None
    per_file: Annotated[
        list[tuple[Path, str]] | None,
        typer.Option(
            metavar="FILE KEY=VALUE",
            help="For one file: any of the six options above (samples-in-rows=yes), or sheet=NAME, "
            "decimal=comma, zeros=missing or ignore=COLUMNS. May be repeated.",
        ),
    ] = None

    def new_reader(self, quiet: bool = False) -> "Reader":
        """Unless `quiet`, it says on standard error what it notices."""
        from gpuomics.io.reader import Reader
        from gpuomics.io.settings import Settings

        settings = Settings(
            samples_in_rows=self.samples_in_rows or None,
            id_column=self.id_column,
            quantity=self.quantity,
            duplicates=self.duplicates,
            protein_groups=self.protein_groups,
            scale=self.scale,
        )
        say = None if quiet else partial(typer.echo, err=True)
        return Reader(settings, self.id_map, self.sample_map, self.per_file or (), say)

    def check_files(self, files: Iterable[Path]) -> None:
        """Refuse settings for a file that will not be read."""
        known = {path.resolve() for path in (*files, self.id_map, self.sample_map) if path}
        for path, _ in self.per_file or ():
            if path.resolve() not in known:
                raise InputError(f"--per-file names {path}, which is not among the input files.")


@dataclass(frozen=True)
class Shared(Reading):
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
            metavar="NAME",
            help="threads, processes, cuda, or a Dask scheduler's address or file. By default "
            "threads, or cuda if several GPUs are visible.",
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
        """A matrix file, on the GPU if that is where it can be decoded and will be used.

        With `scale="log"`, raw counts and intensities are transformed, or refused.
        """
        return self.reader.matrix(path, scale)

    def read_label(self, path: Path, column: str) -> "pd.Series":
        """One column, as text, of a table with a row per sample."""
        return self.reader.label(path, column)

    def read_names(self, path: Path) -> list[str]:
        """A list of features."""
        return self.reader.names(path)

    def feature_names(self, names: Iterable[str]) -> list[str]:
        """Names from another source, such as gene sets, under --id-map and --protein-groups."""
        return self.reader.feature_names(names)

    @cached_property
    def reader(self) -> "Reader":
        """It remembers what it noticed and left out, for the result."""
        from gpuomics.backend import get_backend

        reader = self.new_reader()
        reader.on_gpu = self.scheduler == "threads" and get_backend(self.backend).name == "cupy"
        return reader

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
    if not any(_takes_path(parameter.annotation) for parameter in own):
        skipped += tuple(field.name for field in fields(Reading))

    def run(context: typer.Context, shared: Shared, options: dict[str, Any]) -> None:
        from gpuomics.cli.execute import execute

        execute(Analysis(function, writes, computes), shared, options, context.obj == REUSE)

    _add_command(app, function, Shared, skipped, run)


def add_reading_command(app: typer.Typer, function: Callable[..., None]) -> None:
    """Register `function(reading, **own_options)`, which reads files and writes none."""
    _add_command(app, function, Reading, (), lambda _, reading, own: function(reading, **own))


def _add_command(
    app: typer.Typer,
    function: Callable[..., Any],
    group: type[Reading],
    skipped: tuple[str, ...],
    run: Callable[[typer.Context, Any, dict[str, Any]], None],
) -> None:
    _, *own = inspect.signature(function).parameters.values()
    skipped += tuple(parameter.name for parameter in own)  # a command may redefine an option
    shared = [p for p in inspect.signature(group).parameters.values() if p.name not in skipped]

    def command(context: typer.Context, **options: Any) -> None:
        common = group(**{parameter.name: options[parameter.name] for parameter in shared})
        run(context, common, {parameter.name: options[parameter.name] for parameter in own})

    parameters = [inspect.signature(command).parameters["context"]]
    parameters += [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = function.__doc__
    app.command(function.__name__)(command)


def paths_in(value: Any) -> Iterator[Path]:
    """The files that options name, however they are nested."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from paths_in(part)


def _takes_path(annotation: Any) -> bool:
    return annotation is Path or any(map(_takes_path, get_args(annotation)))


REUSE = "reuse finished results"
"""The context object of a command that is one step of several."""
