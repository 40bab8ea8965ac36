"""`gpuomics inspect`."""

from pathlib import Path
from typing import Any

import typer

from gpuomics.interface.parameters import REQUIRED, Option, Parameter, parameters_of
from gpuomics.interface.run import Reading

_HELP = "Any files that a command takes."
_FILES = Parameter("files", Path, True, Option(argument=True, help=_HELP), REQUIRED)
PARAMETERS = [_FILES, *parameters_of(Reading)]


def inspect(context: typer.Context, files: list[Path], **options: Any) -> None:
    """Show how files are understood: format, shape, scale, missing values, and what they share."""
    from gpuomics.diagnostics.inspection import inspect_files

    reading = Reading(**options)
    reading.check_files(files)
    failed = False
    for section in inspect_files(list(dict.fromkeys(files)), reading.new_reader()):
        lines = [section.title, *(f"  {name:<10}{text}" for name, text in section.facts), ""]
        typer.echo("\n".join(lines), err=section.failed)
        failed |= section.failed
    if failed:
        raise typer.Exit(2)
