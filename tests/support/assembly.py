"""Compile a work item for a GPU that is not here."""

import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock


class Compiled(NamedTuple):
    ptx: str
    registers: int
    local_bytes: int  # per thread
    spilled_bytes: int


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


def compile_for(item, types, capabilities, lineinfo=False):
    """For each compute capability."""
    from numba import cuda as compiler

    from gpuomics.backend import cuda

    jit = partial(compiler.jit, lineinfo=lineinfo)
    with without_a_driver(), mock.patch.object(compiler, "jit", jit):
        kernel = jit(cuda.kernel.__wrapped__(item).py_func).compile((types_of(1), types))
        return [_assemble(kernel.inspect_asm(each), each) for each in capabilities]


def _assemble(ptx, capability):
    import nvidia

    # The assembler must be as new as the compiler, so the wheels' own comes first.
    wheels = [tool for folder in nvidia.__path__ for tool in Path(folder).glob("*/bin/ptxas")]
    command = [wheels[0] if wheels else shutil.which("ptxas"), "-v", "kernel.ptx"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        target = "-arch=sm_{}{}".format(*capability)
        log = subprocess.run([*command, target], cwd=folder, capture_output=True, text=True)
    assert log.returncode == 0, log.stderr
    patterns = (r"Used (\d+) registers", r"(\d+) bytes stack frame", r"(\d+) bytes spill")
    return Compiled(ptx, *(max(map(int, re.findall(each, log.stderr))) for each in patterns))
