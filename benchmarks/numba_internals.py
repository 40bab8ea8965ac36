"""python -m benchmarks.numba_internals: what each use of Numba's private parts saves.

On the CPU it compiles and runs a job with and without one shortcut at a time, each in a new process
with an empty cache. With `--backend cupy` it measures what a launch costs the host.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest import mock

import numpy as np

import gpuomics as go
from benchmarks.harness import PROCESSOR_TIME, best_of
from gpuomics.backend import get_backend
from gpuomics.backend.numba_internals import SHORTCUTS

HELPED = dict.fromkeys(SHORTCUTS, "deep") | {"stack arrays": "Spearman", "no wrappers": "Spearman"}
"""The job that each shortcut is measured on."""


def jobs(backend: str, scale: int) -> dict[str, Callable[[], object]]:
    tall = np.random.default_rng(0).normal(size=(10 * scale + 77, 90 * scale))
    x, deep = tall[:77, : 20 * scale], {"max_depth": None, "max_features": "sqrt"}
    where = {"backend": backend, "n_jobs": 1}
    return {
        "forests": lambda: go.PerGeneForest(scale, **where).fit(x, x[:, : 1 + scale // 4]),
        "deep": lambda: go.PerGeneForest(scale, **deep, **where).fit(tall, tall[:, :4]),
        "Spearman": lambda: go.bootstrap_correlation(x, x[::-1], "spearman", 10 * scale, **where),
    }


def compile_and_run(job: str, without: str | None) -> tuple[float, float]:
    """The seconds that the job's first run took longer than a later one, and a later one's."""
    from gpuomics.backend import cpu

    shortcuts = SHORTCUTS - {without}
    if without == "stack arrays":
        shortcuts -= {"no reference counts"}
    work = jobs("numpy", 100)[job]
    with mock.patch.object(cpu, "kernel", partial(cpu.kernel, shortcuts=shortcuts)):
        first, later = best_of(1, work)[0], best_of(3, work)[0]
    return first - later, later


def measure(job: str, without: str | None) -> None:
    os.environ[PROCESSOR_TIME] = "1"
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            compiling, running = process.submit(compile_and_run, job, without).result()
    label = f"{job}, without {without}" if without else job
    print(f"{label:40} compiles {compiling:5.1f} s, runs {running:6.3f} s", flush=True)


def measure_shortcuts() -> None:
    for job in sorted(set(HELPED.values())):
        for without in (None, *(name for name in sorted(SHORTCUTS) if HELPED[name] == job)):
            measure(job, without)


def never(item: object) -> bool:
    return False


@mock.patch("gpuomics.backend.cuda._takes_a_warp", never)
def measure_launches() -> None:
    """Each kernel gets its real arguments but no items, so only the host's share is left.

    A warp's kernel has no count of items to check, so here a team is a single thread.
    """
    from gpuomics.backend import cuda

    calls, launcher = {}, cuda._launcher

    def noting(item):
        def launch(shape, stream, count, arguments):
            calls[item] = arguments
            launcher(item)(shape, stream, count, arguments)

        return launch

    with mock.patch.object(cuda, "_launcher", noting):
        for job in jobs("cupy", 4).values():
            job()
    with mock.patch.object(cuda, "grid", one_thread):
        for item, arguments in calls.items():
            direct = partial(cuda.launch, item, 0, arguments, 1)
            usual = partial(cuda._launch_through_numba, cuda.kernel(item), (1, 1), 0, 0, arguments)
            times = f"{microseconds(direct):6.1f} us; through numba-cuda {microseconds(usual):6.1f}"
            print(f"{item.__name__:24} direct {times} us")


def one_thread(count: int) -> tuple[int, int]:
    return 1, 1


def microseconds(launch: Callable[[], None]) -> float:
    """The median of many launches."""
    times = []
    for _ in range(200):
        began = time.perf_counter()
        launch()
        times.append(time.perf_counter() - began)
    get_backend("cupy").xp.cuda.Device().synchronize()
    return 1e6 * float(np.median(times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.numba_internals", description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    measure_shortcuts() if parser.parse_args().backend == "numpy" else measure_launches()
