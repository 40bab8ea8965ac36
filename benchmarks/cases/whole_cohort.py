"""The main analysis on a whole real cohort, from its files to the result."""

from functools import partial
from pathlib import Path

import gpuomics as go
from benchmarks.harness import Case, Timing, best_of, real_data


def breast() -> dict[str, Path]:
    return {name: real_data(f"tcga_brca/{name}.tsv.gz") for name in ("rna", "protein")}


def ours(model: str, files: dict[str, Path]) -> Timing:
    rna, protein, _, _ = go.simulate_cohort(77, 300, 100)
    go.proteome(rna=rna, protein=protein, model=model, folds=2, quiet=True)  # compiles
    seconds, result = best_of(1, lambda: go.proteome(**files, model=model, quiet=True))
    print(result.answer)
    return Timing(seconds, result.summary["mean_pearson"])


CASES = [
    Case(
        f"proteome --model {model}, the whole breast cohort",
        breast,
        partial(ours, model),
        backend="cupy",
        goal_seconds=goal,
    )
    for model, goal in {"paper": 30, "stack": None}.items()
]
