"""A call from Python: its values become what the command line would have given."""

import os
from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np
import pandas as pd

from gpuomics.errors import GpuomicsError, InputError
from gpuomics.interface.execution import execute
from gpuomics.interface.parameters import REQUIRED, Analysis, LabelColumn, Parameter, for_python
from gpuomics.io.sources import InMemory, Source
from gpuomics.results.result import Result

_ACCEPTED = {
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    bool: (bool | np.bool_, "True or False"),
    Path: (str | os.PathLike, "a path"),
}


def call(analysis: Analysis, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Result:
    """Run `analysis`. Its messages name keywords, where the command's name options."""
    spell = partial(for_python, parameters=analysis.parameters)
    try:
        given = _by_name(analysis, arguments, keywords)
        _gather_labels(analysis, given)
        options = {
            own.name: _converted(own, given[own.name]) if own.name in given else _default(own)
            for own in analysis.parameters
        }
        if options.get("per_file"):  # a table has no path, so it goes by its option's name
            options["per_file"] = [
                (options.get(str(file)) or file, setting) for file, setting in options["per_file"]
            ]
        return execute(analysis, options, spell)
    except GpuomicsError as error:
        error.args = (spell(str(error)),)
        raise


def _by_name(
    analysis: Analysis, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """The values that are not None, under their parameters' usual names."""
    leading = [own.name for own in analysis.own if not own.keyword_only]
    if len(arguments) > len(leading):
        raise TypeError(f"{analysis.name}() takes at most {len(leading)} positional argument(s)")
    usual = {
        name: own.name for own in analysis.parameters for name in (own.name, *own.option.aliases)
    }
    given = dict(zip(leading, arguments, strict=False))
    for name, value in keywords.items():
        if name not in usual or usual[name] in given:
            problem = "multiple values for" if name in usual else "an unexpected keyword"
            raise TypeError(f"{analysis.name}() got {problem} argument {name!r}")
        given[usual[name]] = value
    return {name: value for name, value in given.items() if value is not None}


def _gather_labels(analysis: Analysis, given: dict[str, Any]) -> None:
    """Make one table of the labels, which may be given as Series or lie in AnnData's `obs`."""
    columns = [own for own in analysis.own if own.type is LabelColumn]
    matrices = [given[name] for name in ("data", "rna", "protein") if name in given]
    table = given.get("labels")
    if columns and table is not None and np.ndim(table) == 1:
        given[columns[0].name] = _named(table, given.get(columns[0].name), matrices)
        table = None
    series = []
    for own in (own for own in columns if own.name in given):
        values = [
            _named(value, None, matrices, own.name) if np.ndim(value) == 1 else value
            for value in _repeats(own, given[own.name])
        ]
        series += [value for value in values if isinstance(value, pd.Series)]
        names = [getattr(value, "name", value) for value in values]
        given[own.name] = names if own.repeated else names[0]
        if table is None and any(isinstance(value, str) for value in values):
            table = next((matrix.obs for matrix in matrices if hasattr(matrix, "obs")), None)
    if series and isinstance(table, str | os.PathLike):
        raise InputError("--labels is a file, so name its columns instead of giving Series.")
    if series:
        table = pd.DataFrame() if table is None else InMemory("labels", table).table()
        added = {column.name: column for column in series}
        if len(added) < len(series) or any(column.index.has_duplicates for column in series):
            raise InputError("Each Series of labels needs its own name, and one row per sample.")
        table = pd.concat([table.drop(columns=added, errors="ignore"), *series], axis=1)
    if table is not None:
        given["labels"] = table


def _named(values: Any, name: Any, matrices: list[Any], fallback: str = "label") -> pd.Series:
    """As a Series with a name. Values without names follow the first matrix's samples."""
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if not isinstance(values, pd.Series):
        first = getattr(matrices[0], "obs", matrices[0]) if matrices else None
        if np.ndim(first) != 2 or len(first) != len(values):  # type: ignore[arg-type]
            raise InputError(
                "Labels without sample names need a table in memory with as many samples. Give "
                "them as a Series that is indexed by sample."
            )
        values = pd.Series(values, getattr(first, "index", None))
    return values.rename(str(next(n for n in (name, values.name, fallback) if n is not None)))


def _default(parameter: Parameter) -> Any:
    return None if parameter.default is REQUIRED else parameter.default


def _repeats(parameter: Parameter, value: Any) -> list[Any]:
    """An option that may be repeated takes a list, or one value alone."""
    if not parameter.repeated:
        return [value]
    if get_origin(parameter.type) is tuple:
        if isinstance(value, Mapping):
            return list(value.items())
        return list(value) if all(isinstance(part, list | tuple) for part in value) else [value]
    if isinstance(value, Mapping) and parameter.type is str:
        return [f"{key}={part}" for key, part in value.items()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _converted(parameter: Parameter, given: Any) -> Any:
    values = [
        _as_type(parameter.type, value, parameter, f"_{number + 1}" if number else "")
        for number, value in enumerate(_repeats(parameter, given))
    ]
    return values if parameter.repeated else values[0]


def _as_type(kind: Any, value: Any, parameter: Parameter, suffix: str) -> Any:
    """`suffix` tells apart the tables of one option, in messages and in the names of columns."""
    if kind == Source:
        is_path = isinstance(value, str | os.PathLike)
        return Path(value) if is_path else InMemory(parameter.name + suffix, value)
    if get_origin(kind) is tuple:
        if not isinstance(value, list | tuple) or len(value) != len(get_args(kind)):
            raise InputError(f"{parameter.flags[0]} takes a pair: {parameter.option.metavar}.")
        return tuple(
            _as_type(own, part, parameter, f"{suffix}[{place}]")
            for place, (own, part) in enumerate(zip(get_args(kind), value, strict=True))
        )
    if kind in _ACCEPTED:
        accepted, description = _ACCEPTED[kind]
        if not isinstance(value, accepted):  # type: ignore[arg-type]
            raise InputError(f"{parameter.flags[0]} takes {description}, not {value!r:.60}.")
        return kind(value)
    if kind is Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(value, Mapping):
        value = [f"{key}={part}" for key, part in value.items()]
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
