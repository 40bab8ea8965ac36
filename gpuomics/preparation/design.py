"""The classes, covariates and counts that moderated t-tests are run with."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.interface.options import ModeratedTests
from gpuomics.io.annotations.named_rows import read_counts
from gpuomics.io.reader import Reader
from gpuomics.io.sources import Source
from gpuomics.preparation.classes import with_classes
from gpuomics.preparation.samples import with_labels
from gpuomics.results.result import Dropped
from gpuomics.stats.covariates import is_numeric
from gpuomics.stats.differential import class_codes
from gpuomics.stats.prefilter import Prefilter, SideData
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.order import in_name_order


class Labelled(NamedTuple):
    """Samples and features in name order, and each sample's place among the classes."""

    data: Matrix
    classes: np.ndarray
    codes: np.ndarray


def labelled(
    data: Matrix, labels: pd.Series, side_data: SideData, dropped: Dropped, least: int = 1
) -> Labelled:
    """The samples that have values, a class of at least `least` samples, and every covariate."""
    for covariate in side_data.covariates:
        before, (data, _) = data.samples, with_labels(data, covariate, Dropped())
        dropped.add("sample", before.difference(data.samples), f"has no {covariate.name!r}")
    data, labels = with_classes(in_name_order(data), labels, dropped, least)
    return Labelled(data, *class_codes(labels))


def for_samples(side_data: SideData, data: Matrix) -> SideData:
    """With the covariates under the sample names of `data`, which may be spelled differently."""
    covariates = [with_labels(data, covariate, Dropped())[1] for covariate in side_data.covariates]
    return side_data._replace(covariates=covariates)


def read_side_data(reader: Reader, labels: Source, tests: ModeratedTests) -> SideData:
    """Numbered batches are levels, since a slope across them would adjust for nothing."""
    counts, count_column = tests.counts, tests.count_column
    if count_column is not None and counts is None:
        raise InputError("--count-column needs --counts.")
    covariates = []
    for name in tests.covariate or []:
        values = reader.label(labels, name)
        fractional = is_numeric(values) and (values.astype(float) % 1 != 0).any()
        covariates.append(values if fractional else values.astype("category"))
    for name in tests.numeric_covariate or []:
        covariates.append(reader.label(labels, name))
        if not is_numeric(covariates[-1]):
            raise InputError(f"In {labels}, {name!r} is not all numbers. Use --covariate for it.")
    counted = read_counts(counts, count_column, reader.feature_names) if counts else None
    return SideData(covariates, counted)


def describe_tests(side_data: SideData, rule: Prefilter) -> str:
    """The tests and the prefilter, for a methods section."""
    prior = "limma (Smyth, 2004)"
    if side_data.counts is not None:
        prior = "DEqMS (Zhu et al., 2020), whose prior follows the PSM count"
    terms = [
        f"{covariate.name} (as a {'number' if is_numeric(covariate) else 'factor'})"
        for covariate in side_data.covariates
    ]
    adjusted = f", adjusted for {' and '.join(terms)}" if terms else ""
    return (
        f"Each feature was fitted on its observed values with a mean per class{adjusted}. Every "
        f"two classes were compared by the moderated t-test of {prior}, with Benjamini-Hochberg "
        f"adjustment per comparison. Of the features with q < {rule.q:g} and |log2 fold change| > "
        f"{rule.fold_change:g}, each comparison took the {rule.top} with the smallest p in each "
        f"direction; where fewer than {rule.least} passed, it was topped up by p alone. This "
        "prefilter is after Lehtiö et al. (2021)."
    )
