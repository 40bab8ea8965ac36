"""The public function `correlate`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from gpuomics.analyses.correlate.options import Options
from gpuomics.errors import InputError
from gpuomics.interface.declaration import analysis
from gpuomics.interface.options import (
    Group,
    OptionalLabels,
)
from gpuomics.interface.parameters import LabelColumn, Option
from gpuomics.interface.run import Run
from gpuomics.io.sources import Source
from gpuomics.results.result import Result

if TYPE_CHECKING:
    from gpuomics.tables.matrix import Matrix


@analysis("Predict and score proteins", ("correlations.tsv",))
def correlate(
    run: Run,
    rna: Annotated[Source, Option(help="Genes x samples: RNA, or a first measurement.")],
    protein: Annotated[Source, Option(help="Genes x samples: protein, or a replicate.")],
    *,
    options: Options,
    labels: OptionalLabels = None,
    label: Annotated[LabelColumn | None, Option(help="Compare two classes of this column.")] = None,
    group: Group = None,
    covariate: Annotated[
        list[LabelColumn] | None,
        Option(
            aliases=("numeric_covariate",),
            help="Remove its effect first. Numbers count as a quantity. May be repeated.",
        ),
    ] = None,
    factor: Annotated[
        list[LabelColumn] | None,
        Option(help="As --covariate, for numbered batches. May be repeated."),
    ] = None,
) -> Result:
    """Correlate each gene's RNA and protein, with bootstrap intervals, and compare two classes.

    Each gene is correlated over the samples that have both values, and the samples are resampled
    for its interval. The comparison of classes follows Sharpnack et al. (2018,
    doi:10.1016/j.jtho.2018.06.025).

    >>> import gpuomics as go
    >>> rna, protein, labels, _ = go.simulate_cohort(40, 150, n_subtypes=2)
    >>> result = go.correlate(rna, protein, resamples=200)
    >>> result.summary["median_r"] > 0
    True
    """
    from gpuomics.analyses.correlate import workflow
    from gpuomics.estimators.cohorts import Cohort

    if (labels is None) == bool(label or group or covariate or factor):
        raise InputError(
            "--labels names a file, and --label, --group, --covariate or --factor its column. "
            "Give both, or neither."
        )
    if label is None and (options.case is not None or options.control is not None):
        raise InputError("--case and --control are classes of a column. Name it with --label.")
    names = dict.fromkeys([*(covariate or []), *(factor or [])])
    columns = {
        name: run.reader.label(labels, name) for name in (label, group, *names) if labels and name
    }
    covariates = [
        columns[name].astype("category") if name in (factor or []) else columns[name]
        for name in names
    ]
    paths = {"rna": rna, "protein": protein}
    cohort = Cohort(
        *(_read(run, path, options.counts in (name, "both")) for name, path in paths.items())
    )
    counted = [name for name, path in paths.items() if run.reader.recipes[path].scale == "counts"]
    layers: Any = "both" if len(counted) == 2 else next(iter(counted), None)
    options = replace(options, counts=layers)
    return workflow.correlate(
        cohort,
        options,
        columns.get(label or ""),
        columns.get(group or ""),
        covariates,
        **run.compute,
        random_state=run.seed,
    )


def _read(run: Run, path: Source, holds_counts: bool) -> "Matrix":
    """In log2 units, and normalised if raw, or depth and loading would pass for correlation."""
    if holds_counts and run.reader.settings_for(path).scale not in (None, "log", "counts"):
        raise InputError(f"--counts and --scale would both transform {path}. Give one of them.")
    return run.reader.matrix(path, "counts" if holds_counts else "log", together=True)
