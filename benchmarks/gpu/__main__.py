"""python -m benchmarks.gpu [STEPS]: check and time gpuomics on a GPU.

The steps are "kernels" (each against NumPy), "goals" (times, and a profile by kernel), "tests" and
"peers" (large results against other programs'). A failure, a skip or a missed goal fails the run,
which still goes on to its end. It needs no cuML, cuDF or Dask-CUDA.

To prepare for an offline machine, see `python -m benchmarks.gpu.pack --help`.
"""

# Only the standard library is imported here, since the packed wheels are not yet installed.
import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).parents[2]
KERNEL_TESTS = "tests/gpu_path/test_kernel_cases.py"
LAST_WORDS_SECONDS = 5
NAME_THE_GPU = "from gpuomics.backend import get_backend; print(get_backend('cupy').device)"


class Outcome(NamedTuple):
    passed: bool
    detail: str
    tables: str = ""  # Markdown


def python(words: list[str], seconds: float) -> Outcome:
    """Run Python in the checkout. When the time is up, the processes that it started end too."""
    with subprocess.Popen([sys.executable, *words], cwd=ROOT, start_new_session=True) as process:
        try:
            status = process.wait(max(seconds, 0))
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)  # so that pytest tells what has failed so far
            with suppress(subprocess.TimeoutExpired):
                process.wait(LAST_WORDS_SECONDS)
            return Outcome(False, "out of time")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return Outcome(status == 0, f"exit status {status}" if status else "")


def run_tests(selection: list[str], seconds: float) -> Outcome:
    """A test that skips has checked nothing, so it counts as a failure."""
    words = ["-m", "pytest", "-q", "-rsfE", "--tb=short", "-m", "gpu", *selection]
    if find_spec("xdist"):  # most of the time goes into compiling
        words += ["--numprocesses=auto", "--maxprocesses=12"]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "tests.xml")
        outcome = python([*words, f"--junitxml={report}"], seconds)
        if not report.exists():
            return outcome._replace(passed=False)
        tests = ElementTree.parse(report).findall(".//testcase[@name]")
    failed, skipped = (
        sum(any(part.tag in tags for part in test) for test in tests)
        for tags in (("failure", "error"), ("skipped",))
    )
    detail = f"{len(tests) - failed - skipped} passed, {failed} failed, {skipped} skipped"
    if outcome.detail == "out of time":
        detail += ", and then out of time"
    return Outcome(outcome.passed and not skipped, detail)


def other_tests() -> list[str]:
    """Of the real cohorts only the breast's is packed, and cuDF is too large to pack."""
    wanted = "(not real_data or test_real_cohort.py)"
    if not find_spec("cudf"):
        wanted += " and not test_rapids.py"
    return ["-k", wanted, f"--ignore={KERNEL_TESTS}", "--ignore=tests/engine"]


def run_goals(seconds: float) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        tables = Path(folder, "goals.md")
        tables.touch()
        outcome = python(["-m", "benchmarks.gpu.goals", str(tables), f"{0.9 * seconds}"], seconds)
        return outcome._replace(tables=tables.read_text())


# Each with its share of the time. What one leaves unused goes to those after it.
STEPS: dict[str, tuple[int, Callable[[float], Outcome]]] = {
    "kernels": (3, partial(run_tests, [KERNEL_TESTS])),
    "goals": (4, run_goals),
    "tests": (3, lambda seconds: run_tests(other_tests(), seconds)),
    "peers": (
        1,
        partial(python, ["-m", "benchmarks", "--backend", "cupy", "--without", "proteome"]),
    ),
}


def run_steps(names: list[str], seconds: float, results: Path) -> bool:
    """`results` is written anew after each step, in case the machine is taken away."""
    end, passed, tables = time.monotonic() + seconds, True, ""
    summary = "| Step | Result | Seconds | |\n|---|---|---|---|\n"
    for place, name in enumerate(names):
        print(f"\n== {name}", flush=True)
        (share, step), began = STEPS[name], time.monotonic()
        outcome = step((end - began) * share / sum(STEPS[later][0] for later in names[place:]))
        passed, tables = passed and outcome.passed, tables + outcome.tables
        result, took = "passed" if outcome.passed else "FAILED", time.monotonic() - began
        summary += f"| {name} | {result} | {took:.0f} | {outcome.detail} |\n"
        results.write_text(f"{tables}\n{summary}")
    return passed


def unpack(packed: Path, site: str) -> None:
    """Install the wheels outside the machine's own environment, for this run's processes."""
    install = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target", site]
    if wheels := sorted(packed.glob("*.whl")):
        subprocess.run([sys.executable, *install, *wheels], check=True)
    sys.path.insert(0, site)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
    if (packed / "data").exists():
        os.environ.setdefault("GPUOMICS_DATA", str((packed / "data").resolve()))


def main() -> None:
    began = time.monotonic()
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("steps", nargs="*", default=list(STEPS), help="by default, all")
    parser.add_argument("--minutes", type=float, default=9, help="for all steps (default: 9)")
    parser.add_argument("--out", type=Path, default=Path("results"), help="gets gpu.md")
    parser.add_argument("--packed", type=Path, help="a folder made by benchmarks.gpu.pack")
    options = parser.parse_args()
    if not set(options.steps) <= STEPS.keys():
        parser.error(f"the steps are {', '.join(STEPS)}")
    if options.packed and not options.packed.is_dir():
        parser.error(f"{options.packed} is not a folder")
    options.out.mkdir(parents=True, exist_ok=True)
    os.environ.update(PYTHONUNBUFFERED="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as site:
        if options.packed:
            unpack(options.packed, site)
        if not python(["-c", NAME_THE_GPU], 120).passed:
            sys.exit("Nothing was run, because the cupy backend does not work here.")
        seconds = 60 * options.minutes - (time.monotonic() - began)
        passed = run_steps(options.steps, seconds, options.out / "gpu.md")
    print((options.out / "gpu.md").read_text())
    sys.exit(not passed)


if __name__ == "__main__":
    main()
