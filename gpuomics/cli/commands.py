"""Commands, made from the declarations of analyses."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from gpuomics.cli.help import Command
from gpuomics.interface.parameters import REQUIRED, Analysis, LabelColumn, Parameter
from gpuomics.io.sources import Source

REUSE = "reuse finished results"
"""The context object of a command that is one step of several."""


def add_analysis(app: typer.Typer, analysis: Analysis) -> None:
    """Add the command that runs `analysis`, writes its folder and prints its answer."""

    def command(context: typer.Context, **options: Any) -> None:
        from gpuomics.engine.clusters import default_scheduler
        from gpuomics.engine.context import changed
        from gpuomics.interface.execution import UpToDate, execute

        if "scheduler" in options:
            options["scheduler"] = options["scheduler"] or default_scheduler(options["backend"])
        try:
            with changed(own_process=True):
                typer.echo(execute(analysis, options, reuse=context.obj == REUSE).answer)
        except UpToDate:
            typer.echo(f"{options['out']} is up to date.")
        else:
            if not options.get("dry_run"):
                typer.echo(f"Report: {options['out'] / 'report.html'}")

    command.__name__, command.__doc__ = analysis.name, analysis.body.__doc__
    add_command(app, command, analysis.parameters)


def add_command(app: typer.Typer, command: Callable[..., None], declared: list[Parameter]) -> None:
    """Add `command(context, **options)`. Its help is the first line of its docstring."""
    parameters = [inspect.signature(command).parameters["context"], *map(_for_typer, declared)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(cls=Command, help=str(command.__doc__).splitlines()[0])(command)


def _for_typer(parameter: Parameter) -> inspect.Parameter:
    """Describe a parameter to Typer, which only parses it.

    The values are checked later by `Parameter.check`, as they are for Python.
    """
    option, kind = parameter.option, _parsed_as(parameter.type)
    metavar = "COLUMN" if parameter.type is LabelColumn else option.metavar
    if parameter.choices:
        metavar = f"<{'|'.join(parameter.choices)}>"
    info = typer.Option(*parameter.flags, metavar=metavar, help=option.help)
    annotation = Annotated[  # type: ignore[valid-type]
        list[kind] if parameter.repeated else kind,  # type: ignore[valid-type]
        typer.Argument(help=option.help) if option.argument else info,
    ]
    default = REQUIRED if parameter.name == "out" else parameter.default
    return inspect.Parameter(
        parameter.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _parsed_as(kind: Any) -> Any:
    if get_origin(kind) is tuple:
        return tuple[*map(_parsed_as, get_args(kind))]  # type: ignore[misc]
    return Path if kind == Source else kind if kind in (int, float, bool, Path) else str
