"""Everything that relies on the private parts of Numba and numba-cuda.

Each of these only saves time, and `python -m benchmarks.numba_internals` measures how much. No
private name is looked up until a kernel is built, so if a release renames one, `WithFallback`
builds that kernel through the public interface instead.
"""

import gc
import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

ALIGNMENT = 64
SHORTCUTS = frozenset(
    {
        "stack arrays",
        "no reference counts",
        "no wrappers",
        "shared scopes",
        "unroll limit",
        "prefetch",
    }
)
"""What the CPU's kernels are compiled with. Stack arrays are needed to do without counts."""
KNOWN_NUMBA_CUDA = "0.30."
"""The releases whose layout of arguments `DirectLaunch` follows. A wrong one would not raise."""


class WithFallback:
    """Calls `quick`. If that cannot compile and `plain` can, it warns and keeps to `plain`."""

    def __init__(self, quick: Callable[..., None], plain: Callable[..., None]) -> None:
        self._quick: Callable[..., None] | None = quick
        self._plain = plain

    def __call__(self, *arguments: Any) -> None:
        quick = self._quick
        if quick is None:
            return self._plain(*arguments)
        try:
            return quick(*arguments)
        except Exception as error:
            from numba.core.errors import NumbaError

            # Compiled kernels raise none of these, so the kernel has not started.
            if not isinstance(
                error, NumbaError | AttributeError | ImportError | KeyError | TypeError
            ):
                raise
            self._plain(*arguments)  # raises in turn if the kernel itself is at fault
            self._quick = None
            warnings.warn(
                "gpuomics does not know this version of Numba or numba-cuda, and runs more slowly "
                f"({type(error).__name__}). The results are the same. Upgrade gpuomics.",
                stacklevel=1,
            )


def wrap_compiling(dispatcher: Any, wrapper: Callable[..., Any]) -> None:
    """Have `wrapper(compile, signature)` called in place of `dispatcher`'s own compiling."""
    with suppress(AttributeError):
        dispatcher.compile = partial(wrapper, dispatcher.compile)


def wrap_saving(dispatcher: Any, wrapper: Callable[..., None]) -> None:
    """Have `wrapper(save, folder, *arguments)` called in place of writing to the disk cache."""
    with suppress(AttributeError):
        store = dispatcher._cache
        store.save_overload = partial(wrapper, store.save_overload, Path(store.cache_path))


def cpu_options(
    shortcuts: frozenset[str], width: int
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Further options of `njit`: for a launcher's loop, for its work item, and for helpers."""
    common: dict[str, Any] = {}
    inner: dict[str, Any] = {}
    outer: dict[str, Any] = {}
    if "no reference counts" in shortcuts:
        # Work items never allocate, and a count costs an atomic operation per array and call.
        common["_nrt"] = False
    if "no wrappers" in shortcuts:
        common["no_cfunc_wrapper"] = inner["no_cpython_wrapper"] = True
    if shortcuts & {"shared scopes", "unroll limit"}:
        outer["pipeline_class"] = _patched_compiler(shortcuts, width)
    return common | outer, common | inner, common


@cache
def stack_array() -> Any:
    """`local_array` on the stack: it aliases nothing, so LLVM can keep it in vector registers."""
    from numba import types
    from numba.core import cgutils
    from numba.extending import intrinsic
    from numba.np.arrayobj import populate_array

    def type_and_emit(typing_context: Any, shape: Any, dtype: Any) -> Any:
        axes = shape if isinstance(shape, types.BaseTuple) else [shape]
        if not all(isinstance(axis, types.IntegerLiteral) for axis in axes):
            return None
        sizes = [axis.literal_value for axis in axes]
        array_type = types.Array(dtype.instance_type, len(sizes), "C")

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            element = context.get_data_type(array_type.dtype)
            itemsize = context.get_abi_sizeof(element)
            data = cgutils.alloca_once(builder, element, math.prod(sizes))
            data.align = ALIGNMENT
            strides = [itemsize * math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
            array = context.make_array(array_type)(context, builder)
            populate_array(
                array,
                data=data,
                shape=[context.get_constant(types.intp, size) for size in sizes],
                strides=[context.get_constant(types.intp, stride) for stride in strides],
                itemsize=itemsize,
                meminfo=None,
            )
            return array._getvalue()

        return array_type(shape, dtype), emit

    return intrinsic(prefer_literal=True)(type_and_emit)


@cache
def prefetch_instruction() -> Any:
    """`prefetch` for a contiguous array with one axis. Unlike a load, it holds nothing up."""
    from llvmlite.ir import FunctionType, IntType, VoidType
    from numba import types
    from numba.core import cgutils
    from numba.extending import intrinsic

    def type_and_emit(typing_context: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            data = context.make_array(array)(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
            word = IntType(32)
            kind = FunctionType(VoidType(), [cgutils.voidptr_t, word, word, word])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(function, [address, word(0), word(3), word(1)])  # read, keep near, data

        return types.none(array, types.uint64), emit

    return intrinsic(type_and_emit)


@contextmanager
def _shared_scopes() -> Iterator[None]:
    """The inliner would copy a helper's whole table of variables for each of its blocks.

    The garbage collector would scan the copies that remain again and again, so it rests too.
    """
    from numba.core.ir import Scope

    Scope.__deepcopy__ = lambda scope, memo: scope
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        del Scope.__deepcopy__
        if collecting:
            gc.enable()


@contextmanager
def _unroll_limit(width: int) -> Iterator[None]:
    """LLVM would unroll a light loop over the lanes before it vectorises, and leave it scalar."""
    from llvmlite.binding import set_option

    set_option("", f"--unroll-full-max-count={7 if width == 8 else 16}")
    try:
        yield
    finally:
        set_option("", f"--unroll-full-max-count={2**32 - 1}")


@cache
def _patched_compiler(shortcuts: frozenset[str], width: int) -> type:
    from numba.core.compiler import Compiler

    class PatchedCompiler(Compiler):  # type: ignore[misc]
        """Numba's compiler lock is held meanwhile, so the patches touch nobody else's code."""

        def compile_extra(self, function: Any) -> Any:
            with ExitStack() as patches:
                if "shared scopes" in shortcuts:
                    patches.enter_context(_shared_scopes())
                if "unroll limit" in shortcuts:
                    patches.enter_context(_unroll_limit(width))
                return super().compile_extra(function)

    return PatchedCompiler


def load_numba_cuda_under_any_numpy() -> None:
    """One module of numba-cuda 0.30 needs `np.row_stack` as it loads. NumPy 2.5 dropped that."""
    if "row_stack" not in vars(np):
        vars(np)["row_stack"] = np.vstack
        try:
            with suppress(ImportError):
                import_module("numba.cuda.np.arrayobj")
        finally:
            del vars(np)["row_stack"]


class DirectLaunch(threading.local):
    """Hands a compiled CUDA kernel its arguments as plain numbers.

    numba-cuda's own launch exports every array twice through DLPack, which takes the host longer
    than the GPU needs for most kernels. Each thread keeps its own table of kernels, because
    fetching one is also what gives a new thread its CUDA context.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._kernels: dict[tuple[Any, ...], Any] = {}

    def __call__(
        self, grid: tuple[int, int], stream: int, count: int, arguments: tuple[Any, ...]
    ) -> None:
        cupy, core = _cuda_libraries()
        kinds, values = [cupy.cuda.runtime.getDevice()], [count]
        _flatten(arguments, cupy.ndarray, kinds, values)
        key = tuple(kinds)
        kernel = self._kernels.get(key)
        if kernel is None:
            types = _typeof(count), _typeof(arguments)
            kernel = self._dispatcher.compile(types).library.get_cufunc().kernel
            self._kernels[key] = kernel
        core.launch(core.Stream.from_handle(stream), _launch_config(grid), kernel, *values)


_ARRAY_LAYOUTS: dict[tuple[Any, ...], tuple[str, tuple[int, ...], tuple[int, ...]]] = {}
_MOST_LAYOUTS = 4096


def _flatten(arguments: tuple[Any, ...], array: type, kinds: list[Any], values: list[Any]) -> None:
    """Append to `kinds` what decides the compiled types, and to `values` what the kernel gets."""
    for argument in arguments:
        if isinstance(argument, array):
            layout = argument.dtype, argument.shape, argument.strides  # type: ignore[attr-defined]
            kind, before, after = _ARRAY_LAYOUTS.get(layout) or _describe(argument, layout)
            kinds.append(kind)
            values += before
            values.append(argument.data.ptr)  # type: ignore[attr-defined]
            values += after
        elif isinstance(argument, tuple):
            kinds += type(argument), len(argument)
            _flatten(argument, array, kinds, values)
        else:
            kinds.append(type(argument))
            values.append(argument)


def _describe(array: Any, layout: tuple[Any, ...]) -> tuple[str, tuple[int, ...], tuple[int, ...]]:
    """An array's type, and the fields of Numba's structure before and after its address."""
    if len(_ARRAY_LAYOUTS) >= _MOST_LAYOUTS:
        _ARRAY_LAYOUTS.clear()
    no_owner = (0, 0)
    before, after = (*no_owner, array.size, array.itemsize), (*array.shape, *array.strides)
    described = _ARRAY_LAYOUTS[layout] = str(_typeof(array)), before, after
    return described


def _typeof(value: Any) -> Any:
    return import_module("numba.cuda.typing.typeof").typeof(value)


@cache
def _cuda_libraries() -> tuple[Any, Any]:
    if not import_module("numba_cuda").__version__.startswith(KNOWN_NUMBA_CUDA):
        raise ImportError(f"a direct launch needs numba-cuda {KNOWN_NUMBA_CUDA}x")
    return import_module("cupy"), import_module("cuda.core")


@lru_cache(maxsize=1024)
def _launch_config(grid: tuple[int, int]) -> Any:
    return _cuda_libraries()[1].LaunchConfig(grid=grid[0], block=grid[1])
