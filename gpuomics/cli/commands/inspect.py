"""`gpuomics inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuomics.cli.options import Reading, add_reading_command


def register(app: typer.Typer) -> None:
    add_reading_command(app, inspect)


def inspect(
    reading: Reading,
    files: Annotated[list[Path], typer.Argument(help="Matrices, tables of labels, or lists.")],
) -> None:
    """Show how files are understood: format, shape, scale, missing values, and what they share."""
    from gpuomics.io.inspection import inspect_files

    reading.check_files(files)
    failed = False
    for section in inspect_files(list(dict.fromkeys(files)), reading.new_reader(quiet=True)):
        lines = [section.title, *(f"  {name:<10}{text}" for name, text in section.facts), ""]
        typer.echo("\n".join(lines), err=section.failed)
        failed |= section.failed
    if failed:
        raise typer.Exit(2)
