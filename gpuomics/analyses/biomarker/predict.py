"""Apply a saved integrative biomarker to new samples."""

import numpy as np
import pandas as pd

from gpuomics.analyses.biomarker.estimator import LAYERS, IntegrativeBiomarker
from gpuomics.analyses.biomarker.signature import summed
from gpuomics.errors import InputError
from gpuomics.estimators.classifier import two_sided
from gpuomics.estimators.cohorts import Cohort
from gpuomics.preparation.new_samples import coverage
from gpuomics.preparation.samples import with_both_layers
from gpuomics.results.plots import Histogram
from gpuomics.results.result import Dropped, Result
from gpuomics.tables.matrix import Matrix


def predict(model: IntegrativeBiomarker, tables: dict[str, Matrix]) -> Result:
    """Classify every sample. A layer that the signature does not use may be left out."""
    needed = [layer for layer in LAYERS if len(model.required_genes(layer))]
    if "data" in tables or any(layer not in tables for layer in needed):
        options = " and ".join(f"--{layer}" for layer in needed)
        raise InputError(f"This biomarker needs the new samples as {options}.")
    dropped = Dropped()
    if len(needed) == 2:
        cohort = with_both_layers(Cohort(tables["rna"], tables["protein"]), dropped)
    else:
        cohort = Cohort(tables[needed[0]], tables[needed[0]])  # the model ignores the other
    terms = model.gene_log_odds(tuple(cohort))
    used = terms.notna().sum(axis=1).to_numpy()
    odds = summed(terms.to_numpy())
    predictions = calls_table(model, odds, terms.index).assign(n_genes=used)
    probabilities = model.probability_table(two_sided(odds / terms.shape[1]), predictions.index)
    predictions = pd.concat([predictions, probabilities], axis=1)
    covered = terms.notna().any().to_numpy()
    covers = coverage(
        terms.columns,
        covered,
        dropped,
        "in the signature, but without values: it adds nothing",
        "gene",
    )
    dropped.add("sample", terms.index[used == 0], "not predicted: no value for any signature gene")
    counts = {str(name): int((predictions["predicted"] == name).sum()) for name in model.classes_}
    called = " and ".join(f"{count:,} samples {name}" for name, count in counts.items())
    return Result(
        title="Predictions for new samples",
        answer=(
            f"Called {called}. "
            f"The files cover {covered.sum():,} of the signature's {len(covered):,} genes."
        ),
        summary={
            "n_samples": int((used > 0).sum()),
            "n_predicted": counts,
            **covers,
        },
        tables={"predictions": predictions},
        methods=(
            "An integrative biomarker (Sharpnack et al., 2018) fitted with gpuomics was applied: "
            "its genes' log odds were summed, with equal priors."
            + " Each gene was first brought to its training mean and spread."
            * model.rescale
        ),
        dropped=dropped,
        plots=[
            Histogram(
                "Evidence per sample",
                "Genes count as independent, so log odds overstate certainty. Quote the "
                "probabilities instead.",
                f"log odds of {model.classes_[1]}",
                "samples",
                {"log odds": odds},
                name="evidence",
            )
        ],
    )


def calls_table(model: IntegrativeBiomarker, odds: np.ndarray, samples: pd.Index) -> pd.DataFrame:
    """Each sample's class, and its log odds of the second. Both are missing without evidence."""
    called = pd.Series(model.classes_[(odds > 0).astype(int)], samples).where(~np.isnan(odds))
    return pd.DataFrame({"predicted": called, f"log_odds_{model.classes_[1]}": odds}).rename_axis(
        "sample"
    )
