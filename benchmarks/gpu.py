"""python -m benchmarks.gpu: everything that needs a GPU, within eight minutes and offline.

It runs the `gpu` tests, checks the kernels, and times the GPU cases beside whichever peers are
installed. It needs no Dask, cuML or cuDF, and skips the tests that lack some other library.
"""

import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from gpuomics.backend import get_backend

ROOT = Path(__file__).parents[1]
CHECK = """
from gpuomics.diagnostics.kernels import check_backend
table = check_backend("cupy")
print(table.to_string())
raise SystemExit(bool((table["result"] != "ok").any()))
"""
TESTS = ["-m", "pytest", "-q", "-rs", "-m", "gpu", "--ignore=tests/engine", "--tb=short"]
SHARED_OUT = ["--numprocesses=auto", "--maxprocesses=12"] if find_spec("xdist") else []
# Each with the second by which it must end, so that none starves the next. The tests come first,
# as they compile the kernels side by side.
STEPS = {
    "tests": (200, [*TESTS, *SHARED_OUT]),
    "kernels against NumPy": (280, ["-c", CHECK]),
    "benchmarks": (465, ["-m", "benchmarks", "--backend", "cupy"]),
}


def main() -> None:
    began, outcomes = time.monotonic(), {}
    backend = get_backend("auto")
    if backend.name != "cupy":  # the tests would skip, and so pass
        sys.exit(f"Nothing was run: {backend.reason}.")
    print(backend.device)
    for name, (deadline, words) in STEPS.items():
        print(f"\n== {name}", flush=True)
        left = began + deadline - time.monotonic()
        try:
            step = subprocess.run([sys.executable, *words], cwd=ROOT, timeout=left)
            outcomes[name] = "FAILED" if step.returncode else "passed"
        except subprocess.TimeoutExpired:
            outcomes[name] = "OUT OF TIME"
    print(*(f"{name}: {outcome}" for name, outcome in outcomes.items()), sep="\n")
    sys.exit(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    main()
