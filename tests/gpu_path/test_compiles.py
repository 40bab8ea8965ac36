"""Every kernel compiles for real GPUs, with the argument types of real calls."""

import numpy as np
import pytest

from gpuomics.diagnostics.kernel_cases import all_cases
from gpuomics.diagnostics.kernels import check_backend
from tests.support import assembly, strict_cupy
from tests.support.kernels import launched_in_source


@pytest.fixture(scope="module")
def calls():
    """Each work item that the standard cases launch, with the arguments of its calls."""
    seen = []

    def launch(item, count, arguments, width):
        seen.append((item, strict_cupy.unwrap(arguments)))
        strict_cupy.launch_on_cpu(item, count, arguments, width)

    with pytest.MonkeyPatch.context() as patch:
        strict_cupy.install(patch, launch)
        for case in all_cases().values():
            case.build(*case.checked)("cupy", 1)
    return seen


@pytest.mark.slow
def test_the_standard_cases_agree_with_numpy_on_the_stand_in(monkeypatch):
    strict_cupy.install(monkeypatch)
    assert set(check_backend("cupy")["result"]) == {"ok"}


@pytest.mark.slow
def test_the_standard_cases_reach_every_kernel(calls):
    names = [item.__name__ for item in {item for item, _ in calls}]
    assert sorted(names) == sorted(launched_in_source())  # each once: they name the cache's files


@pytest.mark.cuda_toolchain
def test_kernels_compile_without_spills(calls):
    pytest.importorskip("numba_cuda")
    for item, types in {(item, assembly.types_of(arguments)) for item, arguments in calls}:
        for compiled in assembly.compile_for(item, types, [(8, 0), (9, 0)]):
            assert compiled.spilled_bytes == 0, item.__name__
            assert "NRT_" not in compiled.ptx, f"{item.__name__} allocates"


@pytest.mark.cuda_toolchain
def test_a_launch_is_spread_over_the_whole_gpu():
    pytest.importorskip("numba_cuda")
    from gpuomics.backend.cuda import grid

    assert [grid(30), grid(1501), grid(20_032)] == [(30, 1), (751, 2), (626, 32)]
    assert grid(2**32 - 1) == (2**25, 128)
    with pytest.raises(MemoryError):
        grid(2**32)


@pytest.mark.cuda_toolchain
def test_a_second_run_loads_its_kernel_from_the_disk(tmp_path, monkeypatch):
    pytest.importorskip("numba_cuda")
    from gpuomics.backend import choice, cuda

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    for compiled in (1, 0):
        kernel = cuda.kernel.__wrapped__(choice._write_index)
        with assembly.without_a_driver():
            kernel.compile((assembly.types_of(3), assembly.types_of((np.zeros(3, np.int64),))))
        assert kernel.stats.cache_misses.total() == compiled
