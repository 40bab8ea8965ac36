"""The host's share of 375 PROSE samples: what is left if a GPU's own work takes no time.

Each job's results are computed once on the CPU. The timed runs then copy them, in place of a
download, so the figure includes preparing inputs, joining results and all that follows.
"""

from dataclasses import replace
from unittest import mock

import numpy as np

import gpuomics as go
from benchmarks.cases.bagged_svms import random
from benchmarks.harness import best_of
from gpuomics import engine

SAMPLES, COMPUTED = 375, 15


def main() -> None:
    run, recorded = engine.run, {}

    def replay(job, *compute):
        if job.name not in recorded:
            repeats = SAMPLES // COMPUTED if job.count >= SAMPLES else 1
            some = run(replace(job, count=job.count // repeats), *compute)
            recorded[job.name] = {name: np.concatenate([a] * repeats) for name, a in some.items()}
        as_one_batch = replace(
            job,
            count=1,
            inputs=lambda start, stop: job.inputs(0, job.count),
            compute=lambda *_: {name: a.copy() for name, a in recorded[job.name].items()},
        )
        return run(as_one_batch, *compute)

    problem, svm = random(SAMPLES), go.BaggedLinearSVC(backend="numpy", n_jobs=1)
    with mock.patch.object(engine, "run", replay):
        seconds, _ = best_of(4, lambda: svm.score_lists(*problem))
    megabytes = sum(a.nbytes for results in recorded.values() for a in results.values()) / 1e6
    print(f"{SAMPLES} samples: {seconds:.2f} s on the host, and {megabytes:.0f} MB to download")


if __name__ == "__main__":
    main()
