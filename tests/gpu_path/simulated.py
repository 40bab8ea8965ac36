"""Run by `test_simulator.py`: the simulator must be chosen before Numba is imported."""

import warnings

import pytest

from gpuomics.backend import cuda
from gpuomics.diagnostics.kernel_cases import all_cases
from gpuomics.diagnostics.kernels import largest_difference
from tests.support import strict_cupy

launched = set()


def launch(item, count, arguments, width):
    launched.add(item.__name__)
    cuda.launch(item, count, strict_cupy.unwrap(arguments), width)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # NumPy scalars warn when integers wrap
    strict_cupy.install(pytest.MonkeyPatch(), launch)
    for name, case in all_cases().items():
        compute = case.build(*case.tiny)
        assert largest_difference(compute("cupy", 1), compute("numpy", 1)) <= case.tolerance, name
    print(*launched)
