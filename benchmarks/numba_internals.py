"""python -m benchmarks.numba_internals: what each use of Numba's private parts saves.

On the CPU it compiles and runs three jobs without one shortcut at a time, each in a new process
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


def jobs(backend: str, scale: int) -> dict[str, Callable[[], object]]:
    tall = np.random.default_rng(0).normal(size=(10 * scale + 77, 20 * scale))
    x, deep = tall[:77], {"max_depth": None, "max_features": "sqrt"}
    where = {"backend": backend, "n_jobs": 1}
    return {
        "forests": lambda: go.PerGeneForest(scale, **where).fit(x, x[:, : 1 + scale // 4]),
        "deep": lambda: go.PerGeneForest(scale, **deep, **where).fit(tall, tall[:, 0]),
        "Spearman": lambda: go.bootstrap_correlation(x, x[::-1], "spearman", 10 * scale, **where),
    }


def compile_and_run(shortcuts: frozenset[str]) -> dict[str, tuple[float, float]]:
    """By job: the seconds that its first run took longer than a later one, and a later one's."""
    from gpuomics.backend import cpu

    figures = {}
    with mock.patch.object(cpu, "kernel", partial(cpu.kernel, shortcuts=shortcuts)):
        for name, job in jobs("numpy", 100).items():
            first, later = best_of(1, job)[0], best_of(5, job)[0]
            figures[name] = first - later, later
    return figures


def measure_shortcuts() -> None:
    os.environ[PROCESSOR_TIME] = "1"
    variants = {"all shortcuts": SHORTCUTS}
    variants |= {f"without {name}": SHORTCUTS - {name} for name in sorted(SHORTCUTS)}
    variants["without stack arrays"] -= {"no reference counts"}
    for label, shortcuts in variants.items():
        with tempfile.TemporaryDirectory() as empty:
            os.environ["NUMBA_CACHE_DIR"] = empty
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                figures = process.submit(compile_and_run, shortcuts).result()
        parts = (f"{job}: compiles {c:5.1f} s, runs {r:6.3f} s" for job, (c, r) in figures.items())
        print(f"{label:28}", *parts, sep="  ", flush=True)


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
