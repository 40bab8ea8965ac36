"""Work items: plain Python loops that one source compiles for both the CPU and CUDA.

A work item is a function `item(index, *arguments)` that owns `WIDTH` lanes. It may call
functions marked `@helper` and take scratch space from `local_array`. Each launcher compiles a
copy in which those names are bound for its device.

An item marked `@team_item` is run by `TEAM` members at once: the 32 threads of a warp on a GPU,
and a single member on a CPU. The team functions below are written for that single member, and
the CUDA launcher replaces them. All members must reach each `team_sync`, `team_read`,
`team_ballot` and `team_count` together.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

WIDTH = 1
"""Lanes per work item. Compiled copies see their launcher's value instead."""

TEAM = 1
"""Members of the team that runs a work item. A team item on a GPU sees 32 instead."""

_HELPERS: set[Callable[..., Any]] = set()
_ROUTINES: set[Callable[..., Any]] = set()
_TEAM_ITEMS: set[Callable[..., Any]] = set()
REGISTER_LIMITS: dict[Callable[..., Any], int] = {}


def local_array(shape: int | tuple[int, ...], dtype: type) -> Any:
    """Uninitialised scratch space private to a work item. `shape` must be a literal or global."""
    return np.empty(shape, dtype)


def helper(function: Function) -> Function:
    """Mark a function that work items call."""
    _HELPERS.add(function)
    return function


def routine(function: Function) -> Function:
    """Mark a helper that is long, or called from many places, to shorten its compilation.

    Numba copies a plain helper into each caller, and takes ever longer over the growing code. A
    routine is compiled once, and LLVM copies it instead.
    """
    _ROUTINES.add(function)
    return helper(function)


def team_item(item: Function) -> Function:
    """Mark a work item that a whole team runs, each member with the same index and arguments."""
    _TEAM_ITEMS.add(item)
    return item


def with_registers(most: int) -> Callable[[Function], Function]:
    """Limit a long work item's registers on a GPU, so that more of its threads run at once.

    Left alone, the compiler holds on to every address that it may need again.
    """

    def mark(item: Function) -> Function:
        REGISTER_LIMITS[item] = most
        return item

    return mark


def is_team_item(item: Callable[..., None]) -> bool:
    """Whether `item` was marked `@team_item`."""
    return item in _TEAM_ITEMS


def member() -> int:
    """This member's number, from 0 to `TEAM - 1`."""
    return 0


def team_sync() -> None:
    """Wait for the whole team. It must stand between a write and another member's access."""


def team_read(value: Any, source: Any) -> Any:
    """The `value` that member `source` passes: an int32, int64, float32 or float64."""
    return value


def team_ballot(flag: Any) -> Any:
    """A uint64 whose bit m is member m's `flag`."""
    return np.uint64(1) if flag else np.uint64(0)


def team_count(flag: Any) -> Any:
    """How many earlier members pass a true `flag`, and how many do in all."""
    return 0, np.int64(flag)


def team_add(array: Any, index: Any, amount: Any) -> Any:
    """Add to an integer that other members or teams may add to as well. Returns its old value."""
    before = array[index]
    array[index] = before + amount
    return before


def team_fence() -> None:
    """Make other teams see this member's earlier writes before its later ones."""


def team_array(shape: int | tuple[int, ...], dtype: type) -> Any:
    """Like `local_array`, but the members share it. On a GPU it is in shared memory."""
    return np.empty(shape, dtype)


def prefetch(array: Any, index: Any) -> None:
    """Ask a CPU to bring `array[index]` into its cache, without waiting. A GPU ignores this."""


_REPLACEABLE: set[Callable[..., Any]] = {member, team_sync, team_read, team_ballot, team_count}
_REPLACEABLE |= {team_add, team_fence, prefetch}


@dataclass(frozen=True)
class Dialect:
    """What differs between devices when a work item is compiled."""

    width: int
    local_array: Any
    compile_item: Callable[[FunctionType], Any]
    compile_helper: Callable[[FunctionType], Any]
    replaced: Mapping[str, Any] = field(default_factory=dict)  # `TEAM` and functions, by name


def bind(entry: Callable[..., None], item: Callable[..., None], dialect: Dialect) -> FunctionType:
    """Return a copy of a launcher's `entry` whose global `ITEM` is `item`, compiled.

    Rebinding globals, unlike a closure, leaves Numba's disk cache working. That cache watches
    only the entry's own file, so the copy is named after every source file that it reaches,
    and the numbers that it imports from others.
    """
    compiled: dict[Callable[..., Any], Any] = {}
    digest = hashlib.sha256()
    device_names = {
        "WIDTH": dialect.width,
        "local_array": dialect.local_array,
        "team_array": dialect.local_array,
        **dialect.replaced,
    }

    def compile_with_helpers(function: Callable[..., Any]) -> Any:
        if function not in compiled:
            names = dict(device_names)
            for name in function.__code__.co_names:
                used = function.__globals__.get(name)
                if inspect.isfunction(used) and used in _HELPERS:
                    names[name] = compile_with_helpers(used)
                elif inspect.isfunction(used) and used in _REPLACEABLE and name not in names:
                    names[name] = device_names[name] = dialect.compile_item(used)
                elif isinstance(used, int | float):
                    digest.update(f"{name}={used};".encode())
            alone = function is item or function in _ROUTINES
            wrap = dialect.compile_item if alone else dialect.compile_helper
            compiled[function] = wrap(_with_globals(function, names))
        return compiled[function]

    bound = _with_globals(entry, {"ITEM": compile_with_helpers(item)})
    for source in _sources(compiled):
        digest.update(source.read_bytes())
    bound.__name__ = bound.__qualname__ = (
        f"{item.__name__}_w{dialect.width}_{digest.hexdigest()[:12]}"
    )
    return bound


def _sources(functions: Iterable[Callable[..., Any]]) -> list[Path]:
    """The files that may shape a kernel: its functions', their neighbours, and the compilers'."""
    backend, files = Path(__file__).parent, {Path(inspect.getfile(each)) for each in functions}
    for folder in {file.parent for file in files} - {backend}:
        files.update(folder.glob("*.py"))
    return sorted(
        files | {backend / f"{name}.py" for name in ("items", "numba_internals", "warps")}
    )


def _with_globals(function: Callable[..., Any], names: dict[str, Any]) -> FunctionType:
    original = cast(FunctionType, function)
    return FunctionType(original.__code__, original.__globals__ | names, original.__name__)
