"""Choose a panel on a training set, and score it on a test set that had no say."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpuomics.analyses.panel.estimator import PanelClassifier
from gpuomics.analyses.panel.inputs import drop_constants
from gpuomics.analyses.panel.predict import calls_table
from gpuomics.analyses.panel.text import describe
from gpuomics.engine import Stages
from gpuomics.errors import InputError
from gpuomics.estimators.base import seed_of
from gpuomics.preparation.classes import with_classes
from gpuomics.preparation.patients import Grouping, with_patients
from gpuomics.results.result import Dropped, Result
from gpuomics.stats import classification as scores
from gpuomics.stats.covariates import known_effects
from gpuomics.stats.splits import held_out
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import as_text


def ifs(
    candidates: Sequence[PanelClassifier],
    data: Matrix,
    labels: pd.Series,
    test_share: float = 0.2,
    grouping: Grouping | None = None,
    excluded: Sequence[str] | None = None,
) -> Result:
    """Fit each candidate. Only the one whose curve is highest meets the test set."""
    dropped, seed = Dropped(), seed_of(candidates[0].random_state)
    data, labels = with_classes(data, labels, dropped, excluded=excluded)
    by_name = np.argsort(as_text(data.samples))
    data, labels = data.take_samples(by_name), labels.iloc[by_name]
    patients = (grouping or Grouping()).patients([data], known_effects(data.samples, labels))
    groups = patients.groups
    is_test = held_out(data.samples, test_share, seed, groups, labels.to_numpy())
    if labels[is_test].nunique() < 2:
        units = "samples" if groups is None else f"groups ({groups.name})"
        raise InputError(
            f"{data.source} has too few {units} for a test set with two classes of "
            f"{labels.name!r}. At least two classes need two {units} each."
            + " If the samples are independent, give --group none."
            * (groups is not None)
        )
    training, test = (data.take_samples(np.flatnonzero(side)) for side in (~is_test, is_test))

    stages = Stages([5 if each.classifier == "forest" else 1 for each in candidates])
    models = []
    for candidate in candidates:
        with stages.next(candidate.classifier):
            models.append(clone(candidate).fit(training, labels[~is_test], patients.units))
    model = max(models, key=_height)
    drop_constants(training, model.constant_, dropped)

    # The test samples come from the training file, so their scale is not in doubt.
    calls = calls_table(copy(model).set_params(skip_scale_check=True), test)
    calls.insert(0, "observed", labels[is_test].to_numpy())
    classes = pd.Index(model.classes_)
    true, called = (classes.get_indexer(calls[name]) for name in ("observed", "predicted"))
    by_unit = scores.confusion_matrix(true[:, None], called[:, None], len(classes))
    if groups is not None:
        names, group_of = np.unique(groups.to_numpy()[is_test], return_inverse=True)
        by_sample, by_unit = by_unit, np.zeros((len(names), *by_unit.shape[1:]), by_unit.dtype)
        np.add.at(by_unit, group_of, by_sample)
    confusion, (low, high) = by_unit.sum(axis=0), scores.mcc_interval(by_unit, seed)

    curve, size = model.curve_, len(model.selected_)
    summary: dict[str, Any] = {
        "classifier": model.classifier,
        "test_mcc": float(scores.mcc(confusion)),
        "test_mcc_low": low,
        "test_mcc_high": high,
        "test_accuracy": float(scores.accuracy(confusion)),
        "n_features": size,
        "selection_mcc": float(curve.loc[size, "mcc"]),
        "rule": "size" if model.n_features else model.rule,
        "best_size": int(curve["mcc"].idxmax()),
        "best_selection_mcc": float(curve["mcc"].max()),
        "n_ranked": len(model.ranking_),
        "n_candidates": int((~model.constant_).sum()),
        "n_training_samples": len(training.samples),
        "n_test_samples": len(test.samples),
        "n_classes": len(classes),
        "n_folds": model.n_folds_,
    }
    ranks = pd.DataFrame(
        {"rank": np.arange(1, len(model.ranking_) + 1)},
        model.features_[model.ranking_].rename("feature"),
    )
    tables = {
        "curve": pd.concat(map(_curve_table, models)),
        "panel": ranks.head(size),
        "ranking": ranks,
        "classes": _class_table(model, confusion, labels[~is_test]),
        "confusion": pd.DataFrame(confusion, classes.rename("observed"), classes),
        "predictions": calls,
        "split": pd.DataFrame(
            {"set": np.where(is_test, "test", "training")}, data.samples.rename("sample")
        ),
    }
    result = describe(model, summary, tables, dropped, str(labels.name), groups is not None)
    return with_patients(result, patients)


def _height(model: Any) -> float:
    curve = model.curve_["mcc"]
    return float(curve[len(model.selected_)] if model.n_features else curve.max())


def _curve_table(model: Any) -> pd.DataFrame:
    table = model.curve_
    table.insert(0, "classifier", model.classifier)
    table.insert(1, "feature", model.features_[model.ranking_[table.index - 1]])
    return table


def _class_table(model: Any, confusion: np.ndarray, training: pd.Series) -> pd.DataFrame:
    classes, tested = pd.Index(model.classes_, name="class"), confusion.sum(axis=1)
    trained = training.value_counts()[classes].to_numpy()
    chosen = model.curve_.loc[len(model.selected_)]
    notes = {
        "no test sample, so not scored": tested == 0,
        "fewer training samples than folds": trained < model.n_folds_,
    }
    columns = {
        "n_training": trained,
        "n_test": tested,
        "test_mcc": np.where(tested > 0, scores.class_mcc(confusion), np.nan),
        "test_recall": scores.recall(confusion),
        "test_precision": scores.precision(confusion),
        "selection_mcc": [chosen[f"mcc_{name}"] for name in classes],
        "note": np.select(list(notes.values()), list(notes), ""),
    }
    return pd.DataFrame(columns, classes)
