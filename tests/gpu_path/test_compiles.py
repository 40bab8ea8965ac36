"""Every kernel compiles for real GPUs, with the argument types of real calls."""

import pytest

from gpuomics.workflows.diagnostics import check_backend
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
        assert (check_backend("cupy")["result"] == "ok").all()
    return seen


@pytest.mark.slow
def test_the_standard_cases_reach_every_kernel(calls):
    assert {item.__name__ for item, _ in calls} == launched_in_source()


@pytest.mark.cuda_toolchain
@pytest.mark.parametrize("capability", [(8, 0), (9, 0)])
def test_kernels_compile_without_spills(calls, capability):
    pytest.importorskip("numba_cuda")
    for item, types in {(item, assembly.types_of(arguments)) for item, arguments in calls}:
        compiled = assembly.compile_for(item, types, capability)
        assert compiled.spilled_bytes == 0, item.__name__
        assert "NRT_" not in compiled.ptx, f"{item.__name__} allocates"
