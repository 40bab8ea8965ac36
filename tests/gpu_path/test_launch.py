"""The direct launch gives a kernel what numba-cuda's own launch would."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pytest

from gpuomics.backend import get_backend, numba_internals


class Scaling(NamedTuple):
    factor: Any
    offsets: Any


def scale_row(row, x, scaling, shift, negate, output):
    for column in range(x.shape[1]):
        value = x[row, column] * scaling.factor + scaling.offsets[column] + shift[0] + shift[1]
        output[row, column] = -value if negate else value


@pytest.fixture
def gpu():
    if get_backend("auto").name != "cupy":
        pytest.skip(get_backend("auto").reason)
    return get_backend("cupy")


def check(gpu, view=lambda x: x, factor=0.5, shift=(3, -7), negate=False):
    whole = np.arange(48.0).reshape(6, 8)
    x = view(gpu.xp.asarray(whole))
    output, offsets = gpu.xp.empty(x.shape), gpu.xp.arange(x.shape[1], dtype=np.int16)
    gpu.launch(scale_row, len(x), x, Scaling(factor, offsets), shift, negate, output)
    expected = view(whole) * factor + np.arange(x.shape[1]) + shift[0] + shift[1]
    np.testing.assert_array_equal(output.get(), -expected if negate else expected)


@pytest.mark.gpu
def test_layouts_and_scalar_types_each_get_their_own_kernel(gpu):
    check(gpu)
    check(gpu, lambda x: x.T)
    check(gpu, lambda x: x[1:, ::-2])
    check(gpu, lambda x: x[::2, 3:4])
    check(gpu, lambda x: x.astype(np.float32))
    check(gpu, factor=3, negate=True)
    check(gpu, factor=np.float32(0.25), shift=(np.uint8(200), np.int32(-9)), negate=np.True_)


@pytest.mark.gpu
def test_on_another_stream_and_thread(gpu):
    with gpu.xp.cuda.Stream(non_blocking=True):
        check(gpu)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(check, gpu).result()


@pytest.mark.gpu
@pytest.mark.parametrize("change", ["a new release", "a renamed part"])
def test_another_numba_cuda_still_launches(gpu, monkeypatch, change):
    from gpuomics.backend import cuda

    if change == "a new release":
        monkeypatch.setattr("numba_cuda.__version__", "0.31.0")
        libraries = numba_internals._cuda_libraries.__wrapped__
        monkeypatch.setattr(numba_internals, "_cuda_libraries", libraries)
    else:
        monkeypatch.delattr("numba.cuda.dispatcher._Kernel.library")
    monkeypatch.setattr(cuda, "_launcher", cuda._launcher.__wrapped__)
    with pytest.warns(UserWarning, match="runs more slowly"):
        check(gpu)


@pytest.mark.cuda_toolchain
def test_kernels_compile_under_a_numpy_without_row_stack():
    pytest.importorskip("numba_cuda")
    script = """
import numba.np.arrayobj, numpy as np
if vars(np).pop("row_stack", None):
    np.__all__.remove("row_stack")
from gpuomics.backend import choice, cuda
from tests.support import assembly
assembly.compile_for(choice._write_index, assembly.types_of((np.zeros(3, np.int64),)), [(9, 0)])
assert "row_stack" not in vars(np)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
