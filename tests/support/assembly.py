"""Compile a work item for a GPU that is not here."""

import re
from collections.abc import Callable
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import pytest

from tests.support import strict_cupy


class Compiled(NamedTuple):
    registers: int
    local_bytes: int  # per thread
    spilled_bytes: int
    read_ptx: Callable[[], str]  # as it is after link-time optimisation


def launches_of(cases):
    """Each work item that the kernel cases launch, once for each set of argument types."""
    from numba import typeof

    seen = {}

    def launch(item, count, arguments, width):
        plain = strict_cupy.unwrap(arguments)
        seen[item, typeof(plain)] = item, plain
        strict_cupy.launch_on_cpu(item, count, arguments, width)

    with pytest.MonkeyPatch.context() as patch:
        strict_cupy.install(patch, launch)
        for case in cases:
            case.build(*case.checked)("cupy", 1)
    return list(seen.values())


def types_of(arguments):
    from numba.cuda.typing.typeof import typeof

    return typeof(arguments)


@contextmanager
def without_a_driver():
    """Answer what numba-cuda would ask the GPU."""
    device = SimpleNamespace(compute_capability=(9, 0))
    with (
        mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device),
        mock.patch("numba.cuda.dispatcher._Kernel.bind"),
        mock.patch("numba.cuda.codegen.JITCUDACodegen.magic_tuple", return_value="an H100"),
        mock.patch("numba.cuda.codegen.CUDACodeLibrary._ensure_cc", lambda _, cc: cc or (9, 0)),
    ):
        yield


def compile_for(item, types, capabilities):
    """For each compute capability, the binary that a launch would load."""
    from numba import cuda as compiler

    from gpuomics.backend import cuda

    with without_a_driver():
        launched = cuda.kernel.__wrapped__(item)
        kernel = compiler.jit(launched.py_func).compile((types_of(1), types))  # not from the disk
        assert launched.targetoptions["lto"]
        return [
            _link(kernel, each, launched.targetoptions["max_registers"]) for each in capabilities
        ]


def _link(kernel, capability, registers):
    """As numba-cuda does, with link-time optimisation, but asking for the assembler's figures."""
    from cuda.core import Linker, LinkerOptions, ObjectCode

    # From the H100 on, a launch compiles for that very chip.
    target = (*capability, "a" if capability >= (9, 0) else "")
    arch = "sm_{}{}{}".format(*target)
    options = LinkerOptions(
        arch=arch, link_time_optimization=True, ptxas_options="-v", max_register_count=registers
    )
    linker = Linker(ObjectCode.from_ltoir(kernel.library.get_ltoir(target)), options=options)
    linker.link("cubin")
    patterns = (r"Used (\d+) registers", r"(\d+) bytes stack frame", r"(\d+) bytes spill")
    figures = (max(map(int, re.findall(each, linker.get_info_log()))) for each in patterns)
    return Compiled(*figures, lambda: kernel.inspect_lto_ptx(target))
