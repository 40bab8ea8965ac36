"""python -m benchmarks.gpu: everything that needs a GPU, within eight minutes and offline.

It checks the kernels, times the GPU cases beside whichever peers are installed, and runs the
`gpu` tests. It needs no Dask, cuML or cuDF.

Where NumPy is 2.5 or later, which numba-cuda cannot compile under, first put a
NumPy 2.4 wheel in `wheels/`: `pip download --no-deps -d wheels "numpy<2.5"`. Wheels found
there are unpacked ahead of the installed packages, for this run only.
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SECONDS = 465
CHECK = """
from gpuomics.backend import get_backend
from gpuomics.workflows.diagnostics import check_backend
print(get_backend("cupy").device)
table = check_backend("cupy")
print(table.to_string())
raise SystemExit(bool((table["result"] != "ok").any()))
"""
STEPS = {
    "kernels against NumPy": ["-c", CHECK],
    "benchmarks": ["-m", "benchmarks", "--backend", "cupy"],
    "tests": ["-m", "pytest", "-q", "-m", "gpu", "--ignore=tests/engine"],
}


def main() -> None:
    deadline, outcomes = time.monotonic() + SECONDS, {}
    with tempfile.TemporaryDirectory() as carried:
        for wheel in ROOT.glob("wheels/*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(carried)
        paths = filter(None, [carried, str(ROOT), os.environ.get("PYTHONPATH")])
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        for name, words in STEPS.items():
            print(f"\n== {name}", flush=True)
            left = deadline - time.monotonic()
            try:
                step = subprocess.run(
                    [sys.executable, *words], cwd=ROOT, env=environment, timeout=left
                )
                outcomes[name] = "FAILED" if step.returncode else "passed"
            except subprocess.TimeoutExpired:
                outcomes[name] = "OUT OF TIME"
    print(*(f"{name}: {outcome}" for name, outcome in outcomes.items()), sep="\n")
    sys.exit(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    main()
