"""Our calls, against the real RAPIDS wheels. Only the `gpu` tests need a device."""

import inspect
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import gpuomics as go
from gpuomics.backend import estimators, get_backend
from gpuomics.backend.gpu_memory import gpu_memory
from gpuomics.io.matrix.parsing import parse_matrix
from gpuomics.io.settings import Settings
from gpuomics.kernels.forest.library import export_tree
from gpuomics.tables.arrays import on_device
from tests.support import cupy_api

pytestmark = pytest.mark.cuda_toolchain


def test_the_stand_in_offers_nothing_that_cupy_lacks():
    cupy = pytest.importorskip("cupy")
    real = cupy_api.real()
    assert [
        name for name, words in cupy_api.listed().items() if not words <= real.get(name, {0})
    ] == []
    assert cupy_api.listed().keys() <= real.keys()
    for name in ("getDeviceCount", "getDeviceProperties", "memGetInfo"):
        assert callable(getattr(cupy.cuda.runtime, name))
    assert cupy.get_default_memory_pool().free_bytes
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)


def test_cuml_takes_our_parameters(cohort, monkeypatch):
    pytest.importorskip("cuml")
    built, make = [], estimators.make_estimator

    def make_both(kind, library, **parameters):
        built.append(make(kind, "cuml", **parameters))  # unknown keywords raise TypeError
        assert parameters.items() <= built[-1].get_params().items()
        return make(kind, "sklearn", **parameters)

    monkeypatch.setattr(estimators, "make_estimator", make_both)
    go.PerGeneForest(2, max_depth=None, engine="library").fit(cohort.rna, cohort.protein.iloc[:, 0])
    assert [callable(estimator.as_sklearn) for estimator in built] == [True]


@pytest.mark.parametrize("library", ["cudf", "cuml"])
def test_importing_rapids_leaves_cupy_its_pool(library):
    pytest.importorskip(library)
    script = f"""
import cupy
from gpuomics.backend.gpu_memory import import_rapids
allocator = cupy.cuda.get_allocator()
import_rapids({library!r})
assert cupy.cuda.get_allocator() == allocator
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("users_pool", [False, True])
def test_jobs_allocate_from_one_pool_after_someone_else_imported_cudf(monkeypatch, users_pool):
    cupy, rmm = pytest.importorskip("cupy"), pytest.importorskip("rmm")
    from rmm.allocators.cupy import rmm_cupy_allocator

    # RMM's resources and CuPy's pool cannot be made without a GPU.
    resource = mock.Mock(
        spec=rmm.mr.PoolMemoryResource if users_pool else rmm.mr.CudaMemoryResource
    )
    if users_pool:
        resource.pool_size.return_value = 500
    pool, usual = mock.Mock(free_bytes=lambda: 70), cupy.cuda.get_allocator()
    monkeypatch.setattr(rmm.mr, "get_current_device_resource", lambda: resource)
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool)
    monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (1000, 2000))
    cupy.cuda.set_allocator(rmm_cupy_allocator)
    try:
        with replace(get_backend("numpy"), xp=cupy).pooled_memory():
            assert cupy.cuda.get_allocator() == (rmm_cupy_allocator if users_pool else pool.malloc)
        assert gpu_memory(cupy) == (1000, 500 if users_pool else 70)
        assert cupy.cuda.get_allocator() == rmm_cupy_allocator
    finally:
        cupy.cuda.set_allocator(usual)


def test_trees_survive_the_conversion_that_cuml_uses(cohort):
    treelite = pytest.importorskip("treelite.sklearn")
    forest = RandomForestRegressor(1, random_state=0).fit(
        cohort.rna.to_numpy(), cohort.rna.iloc[:, 0]
    )
    converted = treelite.export_model(treelite.import_model(forest))
    before, after = (export_tree(model.estimators_[0].tree_) for model in (forest, converted))
    for field in ("feature", "value", "child"):
        np.testing.assert_array_equal(getattr(before, field), getattr(after, field))


def test_cudf_has_what_we_call():
    cudf = pytest.importorskip("cudf")
    assert "na_value" in inspect.signature(cudf.DataFrame.to_cupy).parameters
    assert not hasattr(cudf.DataFrame, "to_frame")
    for name in ("astype", "set_index", "dtypes", "columns", "index"):
        assert name in dir(cudf.DataFrame)
    assert all(map(callable, [cudf.read_parquet, cudf.Index.to_pandas, cudf.Series.to_frame]))


@pytest.mark.gpu
def test_parquet_is_decoded_on_the_gpu(cohort, tmp_path):
    cudf = pytest.importorskip("cudf")
    if get_backend("auto").name != "cupy":
        pytest.skip(get_backend("auto").reason)
    cohort.protein.T.to_parquet(tmp_path / "protein.parquet")
    protein = parse_matrix(tmp_path / "protein.parquet", Settings(), on_gpu=True).matrix
    assert on_device(protein.values)
    found = go.PerGeneForest(5, backend="cupy").fit(cudf.from_pandas(cohort.rna), protein)
    expected = go.PerGeneForest(5).fit(*cohort[:2])
    np.testing.assert_allclose(found.predict(cohort.rna), expected.predict(cohort.rna))
