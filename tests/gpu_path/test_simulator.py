import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.kernels import launched_in_source

ROOT = Path(__file__).parents[2]


@pytest.mark.cuda_toolchain
def test_every_kernel_agrees_with_numpy_in_the_cuda_simulator():
    pytest.importorskip("numba_cuda")
    run = subprocess.run(
        [sys.executable, "-m", "tests.gpu_path.simulated"],
        cwd=ROOT,
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert set(run.stdout.split()) == launched_in_source()
