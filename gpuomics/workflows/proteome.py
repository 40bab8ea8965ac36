"""Cross-validate and fit a predictor of protein from RNA."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpuomics.engine import Stages
from gpuomics.errors import InputError
from gpuomics.models.cohorts import LEAST_VALUES, Cohort
from gpuomics.models.proteome import ProteomePredictor
from gpuomics.stats.metrics import LEAST_SCORED, mean_of_known, nrmse, pearson
from gpuomics.stats.splits import assign_folds
from gpuomics.tables.arrays import to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import as_text, examples, positions
from gpuomics.workflows.proteome_text import describe
from gpuomics.workflows.result import Dropped, Result
from gpuomics.workflows.samples import for_every_sample, with_both_layers


def proteome(
    predictor: ProteomePredictor,
    main: Cohort,
    others: Sequence[Cohort] = (),
    targets: Sequence[str] | None = None,
    n_folds: int = 5,
    groups: pd.Series | None = None,
) -> Result:
    """Fit `predictor` on all samples, and score it in `n_folds` folds (0: not at all)."""
    dropped = Dropped()
    main, others = (
        with_both_layers(main, dropped),
        [with_both_layers(cohort, dropped) for cohort in others],
    )
    proteins = main.protein.features if targets is None else _known(targets, main.protein, dropped)
    samples = main.rna.samples
    groups = for_every_sample(main.rna, groups)
    folds = _folds(samples, n_folds, predictor.random_state, groups) if n_folds else None

    # The full fit needs the most memory, so it goes first: a refusal then comes at once.
    stages = Stages([n_folds or 1] + [n_folds - 1] * n_folds)
    with stages.next("all samples"):
        model = clone(predictor).fit(*main, cohorts=others, targets=proteins)
    observed = main.protein.with_features(proteins)
    scores = pd.DataFrame({"n": observed.observed()}, proteins.rename("protein"))
    tables = {"scores": scores}
    summary: dict[str, Any] = {
        "model": predictor.model,
        "mean_pearson": np.nan,
        "mean_nrmse": np.nan,
    }
    if folds is not None:
        terms = _cross_validate(predictor, main, others, proteins, folds, stages)
        _add_scores(to_host(observed.values), terms, folds, samples, scores, summary)
        tables["predictions"] = pd.DataFrame(terms["blend"].T, scores.index, samples)
        tables["folds"] = pd.DataFrame({"fold": folds + 1}, samples.rename("sample"))
    scores["has_transcript"] = model.own_transcripts() >= 0
    scores["note"] = _notes(scores)

    dropped.add(
        "protein", proteins[scores["n"] < LEAST_VALUES], f"fewer than {LEAST_VALUES} values"
    )
    if "forest" in model.forests_:
        unused = positions(main.rna.features, model.forests_["forest"].features) < 0
        reason = "not a forest feature: missing in over half the samples"
        matched = ", or no protein has its name" * (predictor.features == "matched")
        dropped.add("transcript", main.rna.features[unused], reason + matched)
    pooled = model.forests_.get("pooled_forest")
    summary |= {
        "n_samples": len(samples),
        "n_proteins": len(proteins),
        "n_proteins_with_transcript": int(scores["has_transcript"].sum()),
        "n_features": len(model.required_features_),
        "n_folds": n_folds,
    }
    if others:
        summary["n_other_samples"] = sum(len(cohort.rna.samples) for cohort in others)
        summary["n_pooled_proteins"] = len(pooled.targets) if pooled else 0
        summary["n_pooled_features"] = len(pooled.features) if pooled else 0
    return describe(model, summary, tables, observed, dropped)


def _known(targets: Sequence[str], protein: Matrix, dropped: Dropped) -> pd.Index:
    names = as_text(targets).unique()
    known = positions(names, protein.features) >= 0
    if not known.any():
        raise InputError(
            f"None of the targets is in {protein.source}. They are {examples(names)}; it has "
            f"{examples(protein.features)}."
        )
    dropped.add("protein", names[~known], f"a target, but not in {protein.source}")
    return names[known]


def _folds(samples: pd.Index, n_folds: int, seed: int, groups: pd.Series | None) -> np.ndarray:
    folds = assign_folds(samples, n_folds, seed, groups)
    if np.bincount(folds).max() < LEAST_SCORED:
        raise InputError(
            f"A fold needs {LEAST_SCORED} samples to be scored, and {len(samples)} samples in "
            f"{n_folds} folds give fewer. Use fewer folds, or 0 to skip cross-validation."
        )
    return folds


def _cross_validate(
    predictor: ProteomePredictor,
    main: Cohort,
    others: Sequence[Cohort],
    proteins: pd.Index,
    folds: np.ndarray,
    stages: Stages,
) -> dict[str, np.ndarray]:
    """Out-of-fold predictions of the blend and of each of its terms."""
    terms: dict[str, np.ndarray] = {}
    n_folds = folds.max() + 1
    for fold in range(n_folds):
        kept, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        training = Cohort(main.rna.take_samples(kept), main.protein.take_samples(kept))
        with stages.next(f"fold {fold + 1} of {n_folds}"):
            predicted = clone(predictor).predict_held_out(
                training, main.rna.take_samples(held_out), others, proteins
            )
        for name, values in predicted.items():
            terms.setdefault(name, np.full((len(folds), len(proteins)), np.nan))[held_out] = values
    return terms


def _add_scores(
    observed: np.ndarray,
    terms: dict[str, np.ndarray],
    folds: np.ndarray,
    samples: pd.Index,
    scores: pd.DataFrame,
    summary: dict[str, Any],
) -> None:
    """Score within each fold. A protein's score is its mean over folds, and the summary's is
    the mean over proteins and then over folds."""
    by_name = np.argsort(as_text(samples))
    members = [by_name[folds[by_name] == fold] for fold in range(folds.max() + 1)]
    columns = {"pearson": (pearson, "blend"), "nrmse": (nrmse, "blend")}
    columns |= {f"pearson_{name}": (pearson, name) for name in terms if name != "blend"}
    for column, (metric, term) in columns.items():
        by_fold = np.array([metric(observed[rows], terms[term][rows]) for rows in members])
        scores[column] = [mean_of_known(values) for values in by_fold.T]
        summary[f"mean_{column}"] = mean_of_known(np.array([mean_of_known(row) for row in by_fold]))
    summary["n_proteins_scored"] = int(scores["pearson"].notna().sum())


def _notes(scores: pd.DataFrame) -> np.ndarray:
    unscored = scores["pearson"].isna() if "pearson" in scores else np.zeros(len(scores), bool)
    reasons = [
        f"not fitted: fewer than {LEAST_VALUES} values",
        f"not scored: no fold has {LEAST_SCORED} values to compare",
    ]
    return np.select([scores["n"] < LEAST_VALUES, unscored], reasons, "")
