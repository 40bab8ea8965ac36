"""Work items: plain Python loops that one source compiles for both the CPU and CUDA.

A work item is a function `item(index, *arguments)` that owns `WIDTH` lanes. It may call
functions marked `@helper` and take scratch space from `local_array`. Each launcher compiles a
copy in which those names are bound for its device.
"""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

WIDTH = 1
"""Lanes per work item. Compiled copies see their launcher's value instead."""

_HELPERS: set[Callable[..., Any]] = set()


def local_array(shape: int | tuple[int, ...], dtype: type) -> Any:
    """Uninitialised scratch space private to a work item. `shape` must be a literal or global."""
    return np.empty(shape, dtype)


def helper(function: Function) -> Function:
    """Mark a function that work items call."""
    _HELPERS.add(function)
    return function


@dataclass(frozen=True)
class Dialect:
    """What differs between devices when a work item is compiled."""

    width: int
    local_array: Any
    compile_item: Callable[[FunctionType], Any]
    compile_helper: Callable[[FunctionType], Any]


def bind(entry: Callable[..., None], item: Callable[..., None], dialect: Dialect) -> FunctionType:
    """Return a copy of a launcher's `entry` whose global `ITEM` is `item`, compiled.

    Rebinding globals, unlike a closure, leaves Numba's disk cache working. That cache watches
    only the entry's own file, so the copy is named after every source file that it reaches,
    and the numbers that it imports from others.
    """
    compiled: dict[Callable[..., Any], Any] = {}
    digest = hashlib.sha256()

    def compile_with_helpers(function: Callable[..., Any]) -> Any:
        if function not in compiled:
            names = {"WIDTH": dialect.width, "local_array": dialect.local_array}
            for name in function.__code__.co_names:
                used = function.__globals__.get(name)
                if inspect.isfunction(used) and used in _HELPERS:
                    names[name] = compile_with_helpers(used)
                elif isinstance(used, int | float):
                    digest.update(f"{name}={used};".encode())
            wrap = dialect.compile_item if function is item else dialect.compile_helper
            compiled[function] = wrap(_with_globals(function, names))
        return compiled[function]

    bound = _with_globals(entry, {"ITEM": compile_with_helpers(item)})
    folders = sorted({Path(inspect.getfile(function)).parent for function in compiled})
    for source in (path for folder in folders for path in sorted(folder.glob("*.py"))):
        digest.update(source.read_bytes())
    bound.__name__ = bound.__qualname__ = (
        f"{item.__name__}_w{dialect.width}_{digest.hexdigest()[:12]}"
    )
    return bound


def _with_globals(function: Callable[..., Any], names: dict[str, Any]) -> FunctionType:
    original = cast(FunctionType, function)
    return FunctionType(original.__code__, original.__globals__ | names, original.__name__)
