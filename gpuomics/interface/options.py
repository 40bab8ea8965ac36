"""Options that several analyses take, so that each means the same everywhere."""

from dataclasses import dataclass
from typing import Annotated

from gpuomics.interface.parameters import LabelColumn, Option
from gpuomics.io.sources import Source

Rna = Annotated[Source, Option(help="Transcripts x samples, on a log scale.")]
Protein = Annotated[Source, Option(help="Proteins x samples, on a log scale.")]
_LABELS = Option(help="A table with a row per sample.")
Labels = Annotated[Source, _LABELS]
OptionalLabels = Annotated[Source | None, _LABELS]
Label = Annotated[LabelColumn, Option(help="The labels' column of classes.")]
Group = Annotated[LabelColumn | None, Option(help="Samples with the same value stay together.")]
Case = Annotated[
    str | None,
    Option(metavar="CLASS", help="The class of interest. Needed if the label has over two."),
]
Control = Annotated[
    str | None, Option(metavar="CLASS", help="The class to compare with. By default, all others.")
]


@dataclass(frozen=True)
class ModeratedTests:
    """The t-tests of `differential`, which are also the prefilter of `subtype`."""

    counts: Annotated[
        Source | None, Option(help="PSM counts per protein: use DEqMS, not limma.")
    ] = None
    count_column: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The counts' column. A pattern ('set*') takes the minimum."),
    ] = None
    covariate: Annotated[
        list[LabelColumn] | None,
        Option(help="Adjust for a batch or patient. Whole numbers are levels. May be repeated."),
    ] = None
    numeric_covariate: Annotated[
        list[LabelColumn] | None,
        Option(help="Adjust the tests for a quantity, such as age. May be repeated."),
    ] = None
    fdr: Annotated[
        float,
        Option(aliases=("max_q",), min=0, max=1, help="A protein passes below this adjusted p."),
    ] = 0.01
    min_fold_change: Annotated[
        float, Option(min=0, help="A protein passes only beyond this log2 fold change.")
    ] = 0.5
