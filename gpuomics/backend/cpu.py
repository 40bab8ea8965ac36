"""The CPU launcher: Numba compiles a loop over work items, and LLVM vectorises their lanes."""

import gc
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import cgutils, compiler, ir, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from gpuomics.backend.cache import cached
from gpuomics.backend.items import Dialect, bind

ALIGNMENT = 64

# No fast-math, which would let results depend on the width. Work items never allocate, so
# reference counting, an atomic operation per array and call, is switched off.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

ITEM: Any = None


def _entry(count: int, arguments: tuple[Any, ...]) -> None:
    for index in range(count):
        ITEM(index, *arguments)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _stack_array(typing_context: Any, shape: Any, dtype: Any) -> Any:
    """An array on the stack: it aliases nothing, so LLVM can keep it in vector registers."""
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


class _QuickCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's own pipeline, in less than half the time. Others' code is compiled as ever."""

    def compile_extra(self, function: Any) -> Any:
        # The inliner would copy a helper's whole table of variables for each of its blocks, and
        # the collector would scan those copies again and again. Numba's compiler lock is held.
        collecting = gc.isenabled()
        gc.disable()
        ir.Scope.__deepcopy__ = lambda scope, memo: scope
        # LLVM would unroll a light loop over 32 lanes before it vectorises, and leave it scalar.
        llvm.set_option("", "--unroll-full-max-count=16")
        try:
            return super().compile_extra(function)
        finally:
            llvm.set_option("", f"--unroll-full-max-count={2**32 - 1}")
            del ir.Scope.__deepcopy__
            if collecting:
                gc.enable()


@cache
def kernel(item: Callable[..., None], width: int) -> Any:
    """The compiled loop over `item`, cached on disk."""
    # Numba inlines the helpers, or LLVM would optimise each of them again for every caller.
    compile_helper = numba.njit(inline="always", **_OPTIONS)
    compile_item = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    entry = bind(_entry, item, Dialect(width, _stack_array, compile_item, compile_helper))
    return cached(numba.njit, entry, nogil=True, pipeline_class=_QuickCompiler, **_OPTIONS)


def launch(item: Callable[..., None], count: int, arguments: tuple[Any, ...], width: int) -> None:
    """Run items `0 .. count - 1` on the calling thread, without the GIL."""
    kernel(item, width)(count, arguments)


def native_width() -> int:
    """Four vector registers of 32-bit lanes: enough to hide latency, too few to spill."""
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    if features is None:
        features = llvm.get_host_cpu_features().flatten()
    return 64 if "+avx512bw" in features else 32


def name() -> str:
    """The processor family that kernels are compiled for."""
    return str(llvm.get_host_cpu_name())
