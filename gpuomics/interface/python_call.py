"""A call from Python: its values become what the command line would have given."""

import difflib
import os
from collections.abc import Mapping, Set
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
    """Run `analysis` from Python, and respell its messages to name keywords, not flags."""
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
    """Return the arguments under their parameters' usual names, leaving out those that are None."""
    leading = [own.name for own in analysis.own if not own.keyword_only]
    if len(arguments) > len(leading):
        raise TypeError(f"{analysis.name}() takes at most {len(leading)} positional argument(s)")
    usual = {
        name: own.name for own in analysis.parameters for name in (own.name, *own.option.aliases)
    }
    given = dict(zip(leading, arguments, strict=False))
    for name, value in keywords.items():
        if name not in usual:
            nearest = difflib.get_close_matches(name, usual, 1)
            hint = f". Did you mean {nearest[0]!r}?" if nearest else ""
            raise TypeError(f"{analysis.name}() got an unexpected keyword argument {name!r}{hint}")
        if usual[name] in given:
            raise TypeError(f"{analysis.name}() got multiple values for argument {name!r}")
        given[usual[name]] = value
    return {name: value for name, value in given.items() if value is not None}


def _gather_labels(analysis: Analysis, given: dict[str, Any]) -> None:
    """Make one table of the labels, which may be given as Series or lie in AnnData's `obs`."""
    columns = [own for own in analysis.own if own.type is LabelColumn]
    matrices = [given[name] for name in ("data", "rna", "protein") if name in given]
    table = given.get("labels")
    if columns and _has_one_value_per_sample(table):
        given[columns[0].name] = _named(table, given.get(columns[0].name), matrices)
        table = None
    series, headings = [], set()
    for own in (own for own in columns if own.name in given):
        values = [
            _named(value, None, matrices, own.name) if _has_one_value_per_sample(value) else value
            for value in _repeats(own, given[own.name])
        ]
        series += [value for value in values if isinstance(value, pd.Series)]
        headings |= {value for value in values if isinstance(value, str)}
        names = [getattr(value, "name", value) for value in values]
        given[own.name] = names if own.repeated else names[0]
        if table is None and any(isinstance(value, str) for value in values):
            table = next((matrix.obs for matrix in matrices if hasattr(matrix, "obs")), None)
    if series and isinstance(table, str | os.PathLike):
        raise InputError("--labels is a file, so name its columns instead of giving Series.")
    if series:
        table = pd.DataFrame() if table is None else InMemory("labels", table).table()
        added = {column.name: column for column in series}
        if len(added) < len(series) or headings & added.keys():
            raise InputError(
                "A Series has the same name as another column of the labels that this call uses, "
                "and would replace it. Give it its own name with .rename()."
            )
        if any(column.index.has_duplicates for column in series):
            raise InputError("A Series of labels names a sample twice. Keep one row per sample.")
        table = pd.concat([table.drop(columns=added, errors="ignore"), *series], axis=1)
    if table is not None:
        given["labels"] = table


def _has_one_value_per_sample(value: Any) -> bool:
    """Whether `value` is a Series, dictionary, array or list, and not a table, path or name."""
    if hasattr(value, "shape"):  # NumPy cannot count the dimensions of an AnnData
        return len(value.shape) == 1
    return isinstance(value, Mapping) or np.ndim(value) == 1


def _named(values: Any, name: Any, matrices: list[Any], fallback: str = "label") -> pd.Series:
    """Return `values` as a named Series. An array takes the first matrix's sample names."""
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if isinstance(values, Mapping):
        values = pd.Series(dict(values))
    if not isinstance(values, pd.Series):
        first = getattr(matrices[0], "obs", matrices[0]) if matrices else None
        if np.ndim(first) != 2 or len(first) != len(values):  # type: ignore[arg-type]
            raise InputError(
                f"{len(values)} label(s) were given without sample names, so they need a matrix in "
                "memory with that many samples. Give them as a Series that is indexed by sample."
            )
        values = pd.Series(values, getattr(first, "index", None))
    return values.rename(str(next(n for n in (name, values.name, fallback) if n is not None)))


def _default(parameter: Parameter) -> Any:
    return None if parameter.default is REQUIRED else parameter.default


def _repeats(parameter: Parameter, value: Any) -> list[Any]:
    """List the values of an option. One that may be repeated takes a list or a single value."""
    if not parameter.repeated:
        return [value]
    if get_origin(parameter.type) is tuple:
        if isinstance(value, Mapping):
            return list(value.items())
        is_list = isinstance(value, list | tuple)
        if is_list and all(isinstance(part, list | tuple) for part in value):
            return list(value)
        return [value]
    if isinstance(value, Mapping) and parameter.type is str:
        return [f"{key}={part}" for key, part in value.items()]
    if parameter.type is LabelColumn and isinstance(value, pd.DataFrame):
        return [column for _, column in value.items()]
    if isinstance(value, Set) and parameter.type != Source:  # for a Source, it is one list of genes
        return sorted(value, key=str)
    if parameter.type in (str, int, float) and np.ndim(value) == 1:
        return list(value)
    return list(value) if isinstance(value, list | tuple) else [value]


def _converted(parameter: Parameter, given: Any) -> Any:
    values = [
        _as_type(parameter.type, value, parameter, f"_{number + 1}" if number else "")
        for number, value in enumerate(_repeats(parameter, given))
    ]
    return values if parameter.repeated else values[0]


def _as_type(kind: Any, value: Any, parameter: Parameter, suffix: str) -> Any:
    """Convert one value to the type `kind`, or refuse it.

    If an option holds several tables, `suffix` tells them apart in messages and column names.
    """
    if kind == Source:
        is_path = isinstance(value, str | os.PathLike)
        return Path(value).expanduser() if is_path else InMemory(parameter.name + suffix, value)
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
        converted = kind(value)
        return converted.expanduser() if isinstance(converted, Path) else converted
    if kind is Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(value, Mapping):
        value = [f"{key}={part}" for key, part in value.items()]
    if getattr(value, "shape", ()):
        raise InputError(f"{parameter.flags[0]} takes text, not a {type(value).__name__}.")
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
