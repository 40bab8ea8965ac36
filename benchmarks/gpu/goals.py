"""python -m benchmarks.gpu.goals FILE SECONDS: time and profile the GPU's cases, into FILE.

Each case gets a process of its own, so that a broken CUDA context or a hang costs only that case.
"""

import multiprocessing
import os
import sys
import time
import traceback
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.harness import Case, all_cases
from gpuomics.backend import Backend, get_backend

LIBRARIES, HOST = "waiting for CuPy and cuBLAS", "the host, and copies"


def profile(case: Case, problem: Any) -> str:
    """A table of where the time goes. Waiting around every launch makes the whole run slower."""
    seconds, launches, largest = Counter[str](), Counter[str](), Counter[str]()
    launch, wait = Backend.launch, get_backend("cupy").xp.cuda.Device().synchronize

    def timed(backend: Backend, item: Any, count: int, *arguments: Any, **options: Any) -> None:
        name, called = f"`{item.__name__}`", time.perf_counter()
        wait()
        began = time.perf_counter()
        launch(backend, item, count, *arguments, **options)
        wait()
        seconds[LIBRARIES] += began - called
        seconds[name] += time.perf_counter() - began
        launches[name] += 1
        largest[name] = max(largest[name], count)

    with mock.patch.object(Backend, "launch", timed):
        began = time.perf_counter()
        case.ours(problem)
        total = time.perf_counter() - began
    seconds[HOST] = total - seconds.total()
    table = "| Where | Share | Seconds | Launches | Most items |\n|---|---|---|---|---|\n"
    for name, spent in seconds.most_common():
        counts = f"{launches[name]:,} | {largest[name]:,}" if name in launches else "|"
        table += f"| {name} | {spent / total:.1%} | {spent:.3f} | {counts} |\n"
    return table


def measure(case: Case, answers: Connection) -> None:
    """Send each finding as soon as it is known."""
    os.environ["GPUOMICS_BACKEND"] = case.backend
    try:
        problem = case.load()
        answers.send({"seconds": case.ours(problem).seconds * case.models})
        answers.send({"profile": profile(case, problem)})
    except Exception as error:
        traceback.print_exc()
        answers.send({"error": " ".join(f"{type(error).__name__}: {error}".split())[:200]})


def in_new_process(case: Case, seconds: float) -> dict[str, Any]:
    """What `measure` found within `seconds`."""
    context, end, found = multiprocessing.get_context("spawn"), time.monotonic() + seconds, {}
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=measure, args=(case, sender))
    process.start()
    sender.close()
    try:
        while not found.keys() & {"profile", "error"}:
            in_time = receiver.poll(max(end - time.monotonic(), 0))
            found |= receiver.recv() if in_time else {"error": f"out of time ({seconds:.0f} s)"}
    except EOFError:
        found["error"] = "its process died"
    finally:
        process.kill()
        process.join()
    return found


def run_cases(cases: list[Case], seconds: float, results: Path) -> bool:
    """Whether every case ran and met its goal."""
    end, passed, profiles = time.monotonic() + seconds, True, ""
    times = "| Job | Seconds | Goal on an H100 | Result |\n|---|---|---|---|\n"
    for place, case in enumerate(cases):
        # A case may take twice its share, since most need less.
        left = end - time.monotonic()
        found = in_new_process(case, left * min(1, 2 / (len(cases) - place)))
        took, goal, faults = found.get("seconds"), case.goal_seconds, []
        if took and goal and took > goal:
            faults.append(f"MISSED by {took / goal:.1f}x")
        if "error" in found:
            faults.append(f"FAILED{' in profiling' if took else ''}: {found['error']}")
        cells = [f"{value:.3g}" if value else "" for value in (took, goal)]
        row = f"| {case.name} | {' | '.join(cells)} | {'; '.join(faults) or 'ok'} |\n"
        print(row, end="", flush=True)
        passed, times = passed and not faults, times + row
        if "profile" in found:
            profiles += (
                f"### {case.name}\n\nOver all of the case's repeats.\n\n{found['profile']}\n"
            )
        results.write_text(profiles + times)
    return passed


if __name__ == "__main__":
    on_gpu = [case for case in all_cases() if case.backend == "cupy"]
    on_gpu.sort(key=lambda case: case.goal_seconds or float("inf"))  # the quickest first
    sys.exit(not run_cases(on_gpu, float(sys.argv[2]), Path(sys.argv[1])))
