"""Time gpuomics beside its peers in one run, and check that the results agree."""

import multiprocessing
import os
import pkgutil
import platform
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks import cases
from gpuomics.backend import get_backend
from gpuomics.engine.resources import peak_resident_bytes

PROCESSOR_TIME = "BENCHMARK_PROCESSOR_TIME"
"""If this variable is set, the clock stops while a contender waits for a busy machine."""


class Unavailable(Exception):
    """A peer or a data set is not installed."""


class Timing(NamedTuple):
    """What a contender returns."""

    seconds: float  # per model
    output: Any
    peak_bytes: int | None = None  # if it is not this process's


@dataclass(frozen=True)
class Peer:
    """Another implementation, and the ratios to reach against it."""

    name: str
    run: Callable[[Any], Timing]
    must: float | None = None
    goal: float | None = None


@dataclass(frozen=True)
class Case:
    """One job. Its callables are importable, since each contender gets a fresh process."""

    name: str
    load: Callable[[], Any]
    ours: Callable[[Any], Timing]
    peers: tuple[Peer, ...] = ()
    compare: Callable[[Any, Any], tuple[bool, str]] | None = None  # our output and a peer's
    backend: str = "numpy"
    goal_seconds: float | None = None  # for the whole job on an H100
    models: int = 1  # in that job


def all_cases() -> list[Case]:
    """Those of every module in `benchmarks/cases`."""
    names = (module.name for module in pkgutil.iter_modules(cases.__path__))
    return [case for name in names for case in import_module(f"{cases.__name__}.{name}").CASES]


def best_of(repeats: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """The shortest time that `work` took, and what it returned."""
    times, clock = [], time.process_time if os.environ.get(PROCESSOR_TIME) else time.perf_counter
    for _ in range(repeats):
        began = clock()
        result = work()
        times.append(clock() - began)
    return min(times), result


def real_data(name: str) -> Path:
    """A file among the real cohorts."""
    if not os.environ.get("GPUOMICS_DATA"):
        raise Unavailable("GPUOMICS_DATA is not set")
    return Path(os.environ["GPUOMICS_DATA"]) / name


def hardware(backend: str) -> str:
    """What the figures were measured on."""
    software = f"{platform.system()}, Python {platform.python_version()}"
    return f"{get_backend(backend).device}, one core, {software}"


def run_case(case: Case) -> bool:
    """Print a line per contender. Returns whether all agreed and every "must" was reached."""
    print(f"\n{case.name}", flush=True)
    passed, ours = True, None
    for peer in (Peer("gpuomics", case.ours), *case.peers):
        try:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                timing = process.submit(_measure, case, peer).result()
        except (Unavailable, ImportError) as error:
            print(f"  {peer.name:<24} skipped: {error}", flush=True)
            if ours is None:
                break
            continue
        except Exception as error:  # the other contenders and cases still run
            print(f"  {peer.name:<24} FAILED: {type(error).__name__}: {error}", flush=True)
            passed = False
            if ours is None:
                break
            continue
        line = f"  {peer.name:<24}{timing.seconds:10.4g} s a model"
        line += f"{timing.peak_bytes / 2**20:7.0f} MiB"
        if ours is None:
            ours = timing
        else:
            ratio = timing.seconds / ours.seconds
            agrees, detail = case.compare(ours.output, timing.output)
            reached = peer.must is None or ratio >= peer.must
            line += f"{ratio:8.1f}x" + ("" if reached else " TOO SLOW")
            line += f" (must {peer.must:g}, goal {peer.goal:g})" if peer.must and peer.goal else ""
            line += f"  {'agrees' if agrees else 'DISAGREES'}: {detail}"
            passed &= agrees and reached
        print(line, flush=True)
    return passed


def _measure(case: Case, peer: Peer) -> Timing:
    os.environ["GPUOMICS_BACKEND"] = case.backend
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with threadpool_limits(1):
        timing = peer.run(case.load())
    return timing._replace(peak_bytes=timing.peak_bytes or peak_resident_bytes())
