import os
import sys
from pathlib import Path

import pytest

import gpuomics as go
from gpuomics.backend import get_backend
from tests.support import strict_cupy

if "GPU_EMULATOR_KERNELS" in os.environ:  # an emulated GPU runs CuPy, but not these
    sys.modules.update(cudf=None, cuml=None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A machine with a GPU may be offline, and lack libraries that only some tests need."""
    error = call.excinfo and call.excinfo.value
    lacking = isinstance(error, ModuleNotFoundError) and not error.name.startswith("gpuomics")
    if lacking and item.get_closest_marker("gpu"):
        call.excinfo = pytest.CallInfo.from_call(lambda: pytest.skip(str(error)), call.when).excinfo
    return (yield)


@pytest.fixture(autouse=True)
def _numpy_unless_asked(monkeypatch):
    monkeypatch.setenv("GPUOMICS_BACKEND", "numpy")


@pytest.fixture(params=["numpy", "stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request, monkeypatch):
    """The backend's name: NumPy, then the stand-in for CuPy, then a real GPU if there is one."""
    if request.param == "stand-in":
        strict_cupy.install(monkeypatch)
    elif request.param == "gpu" and get_backend("auto").name != "cupy":
        pytest.skip(get_backend("auto").reason)
    return "numpy" if request.param == "numpy" else "cupy"


@pytest.fixture(scope="session")
def data():
    """The folder of real cohorts."""
    if not os.environ.get("GPUOMICS_DATA"):
        pytest.skip("GPUOMICS_DATA is not set")
    return Path(os.environ["GPUOMICS_DATA"]).resolve()


@pytest.fixture(scope="session")
def cohort():
    return go.simulate_cohort(50, 120, 30, random_state=1)


@pytest.fixture(scope="session")
def cohort_files(cohort, tmp_path_factory):
    """`--rna FILE --protein FILE` for `cohort`."""
    folder = tmp_path_factory.mktemp("cohort")
    for name in ("rna", "protein"):
        getattr(cohort, name).T.to_csv(folder / f"{name}.tsv", sep="\t")
    return ["--rna", folder / "rna.tsv", "--protein", folder / "protein.tsv"]


@pytest.fixture
def dask_cluster(tmp_path_factory):
    """A scheduler without workers."""
    from tests.support.clusters import Cluster

    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()
