"""The threads that a paper-sized job would launch on an 80 GB card.

Such a job is too slow for the stand-in. So it runs at the paper's shape with `few` models and with
twice as many, and each kernel's largest launch is extrapolated to the models in one batch.
"""

from collections import Counter
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

import pytest

from gpuomics.diagnostics.kernel_cases import Case
from tests.support import strict_cupy

CARD_BYTES = 80 * 10**9


class Size(NamedTuple):
    few: int
    models: int
    samples: int
    features: int


# By a word of the case's name. Any other case is taken as 1,000 models of its timed shape.
PAPER_SIZES = {
    "forests": Size(1, 10_000, 77, 8738),
    "ridge": Size(256, 10_000, 77, 8738),
    "bagged": Size(1, 375, 17_054, 1216),
    "mRMR": Size(1, 1, 1000, 20_000),
    "IFS": Size(16, 187, 2775, 187),
    "bootstrap": Size(64, 10_000, 100, 1000),
    "trend": Size(256, 2000, 25, 1),
    "prefilters": Size(2, 100, 122, 9771),
    "k-TSP": Size(2, 100, 136, 760),
    "RFE": Size(1, 100, 113, 1549),
}


def paper_size(name: str, case: Case) -> Size:
    sizes = (size for word, size in PAPER_SIZES.items() if word in name)
    return next(sizes, Size(4, 1000, *case.timed_shape))


def paper_threads(case: Case, size: Size) -> dict[str, int]:
    """By kernel."""
    (fewer, _), (more, share) = (_measure(case, size, times * size.few) for times in (1, 2))
    steps = min(size.models, 2 * size.few * share) / size.few - 1
    return {name: int(fewer[name] + steps * max(more[name] - fewer[name], 0)) for name in more}


def _measure(case: Case, size: Size, models: int) -> tuple[Counter[str], float]:
    """Each kernel's largest launch, and how many times these models would fit in one batch."""
    largest, shares = Counter(), [float("inf")]
    engine = import_module("gpuomics.engine.run")
    fit_in_memory = engine.fit_in_memory

    def launch(item, count, arguments, width):
        largest[item.__name__] = max(largest[item.__name__], count)
        strict_cupy.launch_on_cpu(item, count, arguments, width)

    def fit(job, workers, *rest):
        roomy = [replace(worker, host_limit=2**40) for worker in workers]
        budget = fit_in_memory(job, roomy, *rest)
        shares.append(budget.largest_batch / job.count)
        return budget

    with pytest.MonkeyPatch.context() as patch:
        strict_cupy.install(patch, launch, free_bytes=CARD_BYTES)
        patch.setattr(engine, "fit_in_memory", fit)
        case.build(models, size.samples, size.features)("cupy", 1)
    return largest, min(shares)
