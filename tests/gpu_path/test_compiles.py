"""Every kernel compiles for real GPUs, with the argument types of real calls."""

import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from gpuomics.workflows.diagnostics import check_backend
from tests.support import strict_cupy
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
def test_kernels_compile_without_spills(calls, capability, tmp_path):
    pytest.importorskip("numba_cuda")
    import nvidia
    from numba import cuda as compiler

    from gpuomics.backend import cuda

    # The assembler must be as new as the compiler, so the wheels' own comes first.
    wheels = [tool for folder in nvidia.__path__ for tool in Path(folder).glob("*/bin/ptxas")]
    assembler = wheels[0] if wheels else shutil.which("ptxas")
    device = SimpleNamespace(compute_capability=capability)
    typeof = cuda.kernel(calls[0][0]).typeof_pyval
    for item, types in {(item, typeof(arguments)) for item, arguments in calls}:
        with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device):
            ptx, _ = compiler.compile_ptx(
                cuda.kernel(item).py_func, (typeof(1), types), cc=capability
            )
        (tmp_path / "kernel.ptx").write_text(ptx)
        target = "-arch=sm_{}{}".format(*capability)
        log = subprocess.run(
            [assembler, "-v", target, "kernel.ptx"], cwd=tmp_path, capture_output=True, text=True
        )
        print(item.__name__, re.findall(r"\d+ bytes stack frame|Used \d+ registers", log.stderr))
        assert log.returncode == 0, log.stderr
        assert set(re.findall(r"(\d+) bytes spill", log.stderr)) == {"0"}, item.__name__
        assert "NRT_" not in ptx, f"{item.__name__} allocates"
