"""python -m benchmarks.phases OUT.json CLOCK COMMAND...: run a command, and see where time goes.

It imports nothing of its own that the command would not, and samples the stacks as it runs.
"""

import json
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from traceback import walk_stack

PHASES = ("start-up", "reading", "computing", "report", "writing")
INTERVAL = 0.005


def phase_of(frame) -> str:
    """Start-up is every import, wherever it happens, and loading compiled kernels."""
    places = [(at.f_code.co_filename, at.f_code.co_name) for at, _ in walk_stack(frame)]
    files = " ".join(file for file, _ in places)
    if "importlib._bootstrap" in files or "numba/core" in files:
        return "start-up"
    if "gpuomics/results/page" in files:
        return "report"
    if any(name == "publish" for _, name in places):
        return "writing"
    return "reading" if "gpuomics/io" in files else "computing"


def main() -> None:
    out, clock_name, *words = sys.argv[1:]
    clock, seconds = getattr(time, clock_name), Counter()
    last = clock()

    def sample(number, frame) -> None:
        nonlocal last
        phase = phase_of(frame)
        if phase == "computing" and "start-up" in map(phase_of, sys._current_frames().values()):
            phase = "start-up"
        seconds[phase], last = seconds[phase] + clock() - last, clock()
        signal.setitimer(signal.ITIMER_REAL, INTERVAL)

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, INTERVAL)
    from gpuomics.cli.app import main as command

    sys.argv = ["gpuomics", *words]
    try:
        command()
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        Path(out).write_text(json.dumps({"seconds": seconds, "modules": list(sys.modules)}))


if __name__ == "__main__":
    main()
