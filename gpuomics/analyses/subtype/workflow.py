"""Monte Carlo cross-validation of a subtype classifier, with every choice made inside a split."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.analyses.subtype.estimator import SubtypeSVM
from gpuomics.analyses.subtype.markers import learn_ktsp, learn_svm
from gpuomics.analyses.subtype.text import Splits, describe
from gpuomics.errors import InputError
from gpuomics.estimators.ktsp.estimator import KTSPClassifier, holds_intensities
from gpuomics.estimators.votes import refuse_reserved
from gpuomics.preparation.design import Labelled, describe_tests, for_samples, labelled
from gpuomics.preparation.patients import Grouping, with_patients
from gpuomics.results.result import Dropped, Result
from gpuomics.stats.agreement import sample_agreement
from gpuomics.stats.prefilter import Prefilter, SideData, prefilter_job
from gpuomics.stats.splits import held_out
from gpuomics.tables.align import join_samples
from gpuomics.tables.arrays import to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples, positions
from gpuomics.tables.order import in_name_order

LEAST_PER_CLASS = 3


@dataclass(frozen=True)
class Protocol:
    """All that is not a parameter of the classifier."""

    n_splits: int = 100
    test_share: float = 0.2
    stratified: bool = True
    prefilter: Prefilter = field(default_factory=Prefilter)  # a `top` of 0 turns it off
    disjoint: bool = True  # the final pairs of a comparison
    baseline_if_possible: bool = False
    min_sample_agreement: float | None = None  # by default, half the median


def subtype(
    classifier: SubtypeSVM | KTSPClassifier,
    data: Matrix,
    labels: pd.Series,
    protocol: Protocol,
    side_data: SideData,
    grouping: Grouping | None = None,
    excluded: Sequence[str] | None = None,
) -> Result:
    """Cross-validate `classifier`, and build a final model from its most frequent choices."""
    dropped, tables, notes = Dropped(), {}, []
    if side_data.reference is not None:
        data, tables["agreement"] = _agreeing_samples(data, side_data.reference, protocol, dropped)
    cohort = labelled(data, labels, side_data, dropped, LEAST_PER_CLASS, excluded)
    refuse_reserved(cohort.classes)
    side_data, patients = for_samples(side_data, cohort, grouping or Grouping())
    if protocol.baseline_if_possible:
        if holds_intensities(to_host(cohort.data.values)):
            classifier.set_params(missing="baseline")
        else:
            notes.append("The values are not positive intensities, so missing ones abstain.")
    training = _training_sets(cohort, protocol, classifier.random_state, patients.groups)

    stages = engine.Stages([1, 2 if isinstance(classifier, SubtypeSVM) else 0.1])
    with stages.next():
        kept, too_few = _prefilter(cohort, training, protocol.prefilter, side_data, classifier)
    if kept.sum(axis=1).min() < 2:
        agreeing = " and agree with the reference" * (side_data.reference is not None)
        raise InputError(
            f"In some splits, fewer than two features of {data.source} vary, have a value in "
            f"{protocol.prefilter.min_observed:.0%} of the samples{agreeing}. Relax the filters."
        )
    dropped.add("feature", cohort.data.features[~kept.any(axis=0)], "in no split's prefilter")
    with stages.next():
        if isinstance(classifier, SubtypeSVM):
            learned = learn_svm(classifier, cohort, training, kept, patients.units)
        else:
            learned = learn_ktsp(
                classifier, cohort, training, kept, protocol.disjoint, patients.units
            )
    methods = _methods(protocol, side_data)
    result = describe(cohort, Splits(~training, kept, too_few), learned, methods, dropped)
    result.tables |= tables
    result.answer = " ".join([result.answer, *notes])
    return with_patients(result, patients)


def _agreeing_samples(
    data: Matrix, reference: Matrix, protocol: Protocol, dropped: Dropped
) -> tuple[Matrix, pd.DataFrame]:
    """This sees no label, so it may come before the splits."""
    data, reference, only_data, only_reference = join_samples(in_name_order(data), reference)
    dropped.add("sample", only_data, f"not in {reference.source}")
    dropped.add("sample", only_reference, f"not in {data.source}")
    other = to_host(reference.with_features(data.features).values)
    agreement = sample_agreement(to_host(data.values), other)
    if np.isnan(agreement).all():
        raise InputError(
            f"{data.source} and {reference.source} share too few features. The first has "
            f"{examples(data.features)}; the second has {examples(reference.features)}."
        )
    least = protocol.min_sample_agreement
    least = float(np.nanmedian(agreement)) / 2 if least is None else least
    kept = agreement >= least
    if not kept.any():
        raise InputError(
            f"No sample's correlation with {reference.source} reaches {least:.2f}; the best is "
            f"{np.nanmax(agreement):.2f}. Lower --min-sample-agreement."
        )
    reason = f"its Spearman correlation with {reference.source} is under {least:.2f}"
    dropped.add("sample", data.samples[~kept], reason)
    table = pd.DataFrame({"spearman": agreement, "kept": kept}, data.samples.rename("sample"))
    return data.take_samples(np.flatnonzero(kept)), table


def _training_sets(cohort: Labelled, protocol: Protocol, seed: int, groups: Any) -> np.ndarray:
    """Draws that leave nothing to test, or a class untrained, are passed over."""
    if not 0 < protocol.test_share < 1:
        raise InputError(f"The test share must be between 0 and 1, not {protocol.test_share:g}.")
    strata = cohort.codes if protocol.stratified else None
    draws = (
        held_out(cohort.data.samples, protocol.test_share, seed, groups, strata, draw)
        for draw in range(10 * protocol.n_splits)
    )
    usable = (
        ~test
        for test in draws
        if test.any() and len(set(cohort.codes[~test])) == len(cohort.classes)
    )
    training = np.array(list(islice(usable, protocol.n_splits)))
    if len(training) < protocol.n_splits:
        raise InputError(
            f"Cannot hold out {protocol.test_share:.0%} of the samples and still train every "
            "class. Use another test share or, if the samples are independent, --group none."
        )
    return training


def _prefilter(
    cohort: Labelled, training: np.ndarray, rule: Prefilter, side_data: SideData, model: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Per split: the features kept, and how many comparisons had to go by p alone."""
    data, reference = cohort.data, side_data.reference
    if rule.top == 0:
        if reference is not None or side_data.counts is not None or side_data.covariates:
            raise InputError(
                "--reference, --counts and --covariate need the prefilter, which --top 0 turns "
                "off. Raise --top, or leave them out."
            )
        counts = training.astype(float) @ ~np.isnan(to_host(data.values))
        least = np.maximum(rule.min_observed * training.sum(axis=1, keepdims=True), 1)
        return counts >= least, np.zeros(len(training), int)
    if reference is not None:
        reference = in_name_order(join_samples(data, reference).right)
    job = prefilter_job(data, cohort.codes, training, rule, side_data._replace(reference=reference))
    found = engine.run(job, model.backend, model.n_jobs)
    kept = found["kept"]
    if reference is not None:
        places = positions(data.features, reference.features)
        kept = kept[:, places] & (places >= 0)
    return kept, found["too_few"].sum(axis=1)


def _methods(protocol: Protocol, side_data: SideData) -> str:
    rule, groups = protocol.prefilter, side_data.groups
    text = (
        f"The samples were split {protocol.n_splits} times, holding out {protocol.test_share:.0%}"
        f"{' of each class' * protocol.stratified}"
        f"{'' if groups is None else f' in whole groups of {groups.name}'}. All that follows used "
        f"a split's training samples only. Features needed a value in {rule.min_observed:.0%} of "
        "them. "
    )
    if side_data.reference is not None:
        text += (
            f"They also needed a Spearman correlation above {rule.agreement.spearman:g} and a "
            f"Pearson correlation above {rule.agreement.pearson:g} with the reference platform, on "
            "which the tests ran. "
        )
    return text + (describe_tests(side_data, rule) if rule.top else "No prefilter was applied.")
