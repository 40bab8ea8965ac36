"""Between them, the standard cases launch every kernel."""

import pytest

from gpuomics.backend import get_backend
from gpuomics.diagnostics.kernel_cases import all_cases
from gpuomics.diagnostics.kernels import largest_difference


@pytest.mark.gpu
@pytest.mark.parametrize("name", all_cases())
def test_the_gpu_agrees_with_numpy(name):
    if get_backend("auto").name != "cupy":
        pytest.skip(get_backend("auto").reason)
    case = all_cases()[name]
    compute = case.build(*case.checked)
    assert largest_difference(compute("cupy", 1), compute("numpy", 1)) <= case.tolerance
