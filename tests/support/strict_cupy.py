"""A stand-in for CuPy that computes with NumPy and refuses what the real one would.

That is: implicit conversion to the host, mixing with host arrays, and names or keywords that
CuPy lacks. Kernels run on the CPU with the GPU's decomposition, one lane per work item.
"""

import operator
import sys
from collections import Counter
from types import ModuleType, SimpleNamespace

import numpy as np

from gpuomics import backend
from gpuomics.backend import choice, cpu
from tests.support.cupy_api import listed

API = listed()
traffic = Counter()
"""Bytes moved, under "to_device" and "to_host"."""
events = Counter()
"""By kind and the line that caused it: each "upload", "download", other "wait" and "launch"."""

# The host must learn the size of these results, or check their input, before it can go on.
_WAITING = {
    *("argwhere", "bincount", "compress", "delete", "extract", "flatnonzero", "histogram"),
    *("nonzero", "trim_zeros", "unique", "ndarray.compress", "ndarray.nonzero"),
}
_FREE = {"broadcast_to", "empty", "empty_like", "ndarray.ravel", "ndarray.reshape", "ndarray.view"}
_PLUMBING = {__name__, "gpuomics.tables.arrays", "gpuomics.backend.choice"}


def note(kind):
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals["__name__"] in _PLUMBING:
        frame = frame.f_back
    events[kind, f"{frame.f_globals['__name__']}:{frame.f_lineno}"] += 1


class ndarray:
    __array_ufunc__ = None

    def __init__(self, values):
        self._values = np.asarray(values)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getattr__(self, name):
        if f"ndarray.{name}" not in API:
            raise AttributeError(f"CuPy arrays have no {name!r}")
        value = getattr(self._values, name)
        if callable(value):
            return _strict(value, f"ndarray.{name}")
        return wrap(value) if isinstance(value, np.ndarray) else value

    def get(self):
        traffic["to_host"] += self._values.nbytes
        note("download")
        return self._values.copy()

    def __len__(self):
        return len(self._values)

    def __getitem__(self, index):
        return wrap(self._values[_index(index, reading=True)])

    def __setitem__(self, index, value):
        self._values[_index(index, reading=not np.isscalar(value))] = unwrap(value)


def _index(index, reading):
    """An index from the host is uploaded, and what a mask selects has to be counted."""
    for part in index if isinstance(index, tuple) else [index]:
        if isinstance(part, np.ndarray | list):
            note("upload")
        if reading and isinstance(part, ndarray | np.ndarray) and part.dtype == bool:
            note("wait")
    return unwrap(index, host=True)


def _add_operators():
    def forward(function):
        return _strict(function, "add")

    def reflected(function):
        return _strict(lambda self, other: function(other, self), "add")

    arithmetic = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]
    arithmetic += ["and", "or", "xor", "lshift", "rshift"]
    for name in arithmetic:
        setattr(ndarray, f"__r{name}__", reflected(getattr(operator, f"__{name}__")))
    others = ["lt", "le", "eq", "ne", "gt", "ge", "neg", "invert", "abs"]
    for name in [*arithmetic, *(f"i{name}" for name in arithmetic), *others]:
        setattr(ndarray, f"__{name}__", forward(getattr(operator, f"__{name}__")))
    for kind in (bool, int, float):
        setattr(ndarray, f"__{kind.__name__}__", lambda self, kind=kind: kind(self.get()))


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(value)
    return tuple(map(wrap, value)) if isinstance(value, tuple) else value


def unwrap(value, host=False):
    if isinstance(value, ndarray):
        return value._values
    if isinstance(value, np.ndarray) and not host:
        raise TypeError("A host array was mixed with device arrays.")
    if isinstance(value, tuple | list):
        parts = [unwrap(part, host) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    return value


def _strict(function, name):
    def call(*args, **kwargs):
        for keyword in kwargs.keys() - API[name]:
            raise TypeError(f"CuPy's {name} takes no {keyword!r}")
        result = function(*unwrap(args), **{key: unwrap(v) for key, v in kwargs.items()})
        if name in ("ndarray.tolist", "ndarray.item"):
            note("download")
            return result
        if name in _WAITING or (name == "where" and len(args) == 1):
            note("wait")
        elif name not in _FREE:
            note("launch")
        return wrap(result)

    return call


_add_operators()


def _asarray(values, dtype=None):
    if isinstance(values, ndarray):
        return ndarray(np.asarray(values._values, dtype))
    copy = np.array(values, dtype)
    traffic["to_device"] += copy.nbytes
    note("upload")
    return ndarray(copy)


def _module(name, source, prefix):
    module = ModuleType(name)

    def look_up(attribute):
        if prefix + attribute not in API:
            raise AttributeError(f"{name} has no {attribute!r}")
        value = getattr(source, attribute)
        plain = isinstance(value, type) or not callable(value)
        return value if plain else _strict(value, prefix + attribute)

    module.__getattr__ = look_up
    return module


def launch_on_cpu(item, count, arguments, width):
    cpu.launch(item, count, unwrap(arguments), width)


def install(monkeypatch, launch=launch_on_cpu, gpus=1, free_bytes=2**31):
    """Make the "cupy" backend use the stand-in, until `monkeypatch` is undone."""
    cupy = _module("cupy", np, "")
    cupy.ndarray, cupy.asarray = ndarray, _asarray
    cupy.linalg = _module("cupy.linalg", np.linalg, "linalg.")
    pool = SimpleNamespace(free_bytes=lambda: 0, malloc=object())
    cupy.get_default_memory_pool = lambda: pool
    cupy.cuda = SimpleNamespace(
        get_allocator=lambda: pool.malloc,
        Device=lambda: SimpleNamespace(id=0),
        get_current_stream=lambda: SimpleNamespace(ptr=0),
        runtime=SimpleNamespace(
            getDeviceCount=lambda: gpus,
            getDeviceProperties=lambda device: {"name": b"stand-in GPU"},
            memGetInfo=lambda: (free_bytes, free_bytes),
        ),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for library in ("cuml", "cudf"):
        monkeypatch.setitem(sys.modules, library, None)

    def noted_launch(*arguments):
        note("launch")
        launch(*arguments)

    monkeypatch.setattr(backend, "cuda", SimpleNamespace(launch=noted_launch), raising=False)
    chosen = choice._cupy_backend.__wrapped__()
    monkeypatch.setattr(choice, "_cupy_backend", lambda: chosen)
    traffic.clear()
    events.clear()
    return cupy
