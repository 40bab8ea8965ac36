"""The public function `coexpress`."""

from typing import TYPE_CHECKING, Annotated

from gpuomics.interface.declaration import analysis
from gpuomics.interface.parameters import Option
from gpuomics.interface.run import Run
from gpuomics.io.sources import Source

if TYPE_CHECKING:
    from gpuomics.results.result import Result


@analysis("Predict and score proteins", ("coexpression.parquet", "genes.tsv"))
def coexpress(
    run: Run,
    rna: Annotated[Source, Option(help="Transcripts x samples, as counts, TPM or logarithms.")],
    *,
    min_peak: Annotated[
        float, Option(min=0, help="A gene must exceed this abundance in some sample.")
    ] = 10.0,
    min_median: Annotated[
        float, Option(min=0, help="A panel gene's median abundance must exceed this.")
    ] = 1.0,
    quantile: Annotated[
        float,
        Option(
            min=0,
            max=1,
            help="Panel genes are above this quantile both in variation and in the spread of "
            "their correlations.",
        ),
    ] = 0.75,
    panel: Annotated[
        Source | None, Option(help="Use these panel genes instead, one name a line.")
    ] = None,
) -> "Result":
    """Build the co-expression matrix that `prioritize` needs, from any RNA matrix.

    Every gene is correlated, by Spearman's rho, with a panel of variable genes (Wong et al., 2023,
    doi:10.1093/bib/bbad075).

    >>> import gpuomics as go
    >>> cohort = go.simulate(samples=40, genes=300, out="cohort")
    >>> go.coexpress("cohort/rna.tsv").tables["coexpression"].index.name
    'gene'
    """
    from gpuomics.analyses.prioritize import coexpress as workflow

    rules = workflow.PanelRules(min_peak, min_median, quantile)
    names = run.reader.names(panel) if panel else None
    return workflow.coexpress(run.reader.matrix(rna), rules, names, **run.compute)
