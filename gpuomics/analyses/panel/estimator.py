"""`PanelClassifier`."""

import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from gpuomics import engine
from gpuomics.analyses.panel.curve import RULES, Curve, confusions_by_fold
from gpuomics.analyses.panel.folds import Folds, Learner, UnitScale
from gpuomics.analyses.panel.forest import Forest
from gpuomics.analyses.panel.neighbour import Neighbour
from gpuomics.analyses.panel.voting import Voting
from gpuomics.errors import InputError
from gpuomics.estimators.base import (
    one_of,
    positive_integer,
    positive_number,
    seed_of,
)
from gpuomics.estimators.classifier import CALIBRATION_FOLDS, Classifier, led_by
from gpuomics.estimators.mrmr.estimator import recipe_for
from gpuomics.estimators.mrmr.job import rank_features
from gpuomics.estimators.new_cohort import require_coverage
from gpuomics.stats.case_bootstrap import groups_of
from gpuomics.stats.splits import assign_folds
from gpuomics.tables.arrays import Array, namespace
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import as_text, positions, seeded_order

CLASSIFIERS = ("svm", "knn", "dagging", "forest")
MOST_PARTS = 255


@dataclass(eq=False, repr=False)
class PanelClassifier(Classifier):
    """Incremental feature selection, and a classifier on the chosen panel.

    Every prefix of an mRMR ranking is cross-validated. Each fold has its own discretisation,
    ranking, mean imputation and min-max scaling. The curve chooses a size, so its value there is
    optimistic: score the model on other samples. The method is from Zhang et al. (2015,
    doi:10.1371/journal.pone.0123147).

    Args:
        classifier: "svm" (one-vs-one, linear), "knn" (one neighbour), "dagging" or "forest".
        max_features: The ranking is cut at this length.
        step: Only every so many sizes are tried, from 1, and the last.
        rule: "one-se" takes the smallest panel within one standard error of the best, "best" the
            best, and "reach" the first to reach `target_mcc`, or else the best.
        target_mcc: See `rule`.
        n_features: The panel's size, whatever the curve says.
        n_folds: Stratified folds, at most one per sample or group. With `n_features` it may be 0.
        scheme, threshold, bins, missing: As in `MRMR`.
        C: The SVMs' cost.
        n_parts: Dagging's disjoint parts.
        n_estimators: Trees per forest.
        min_coverage: The share of the panel that a new table must have columns for.
        skip_scale_check: Take tables that look raw, transposed or unlike the training ones.
        random_state: The seed.
        backend: "auto", "numpy" or "cupy"; by default `GPUOMICS_BACKEND`, or else "auto".
        n_jobs: Threads; by default all allowed cores.

    Attributes:
        ranking_: Column positions in rank order, from all training samples.
        selected_: The first of them, which are the panel.
        panel_: Their names.
        curve_: A table of cross-validated scores by size; None without folds.
        n_folds_: How many folds there were.
        constant_: Which features have a single state, and were not ranked.

    Example:
        >>> x = np.column_stack([np.arange(40) % 3, np.arange(40) // 20])
        >>> PanelClassifier().fit(x, np.arange(40) // 20).selected_
        array([1])
    """

    classifier: str = "svm"
    _: KW_ONLY
    max_features: int = 200
    step: int = 1
    rule: str = "one-se"
    target_mcc: float = 0.9
    n_features: int | None = None
    n_folds: int = 10
    scheme: str = "mid"
    threshold: float | str | None = "auto"
    bins: int | None = None
    missing: str = "skip"
    C: float = 1.0
    n_parts: int = 10
    n_estimators: int = 100
    min_coverage: float = 0.7

    _last_fitted = "fitted_"
    _takes_missing = True
    _stored: ClassVar = {
        "scale": UnitScale,
        **dict.fromkeys(["ranking_", "selected_", "constant_", "n_folds_", "fitted_"]),
    }

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose a panel from samples x features. Samples with equal `groups` share a fold."""
        x, codes = self._training_classes(self._omics_table(X, "X"), y)
        seed = seed_of(self.random_state)
        learner = self._learner(seed)
        self._check_choice()
        groups = groups_of(x, groups, codes)
        fold_of = self._folds(x, codes, groups, seed, self.n_folds)
        self.n_folds_ = int(fold_of.max() + 1)
        stages = engine.Stages([1, 2 * self.n_folds_, 1])
        with stages.next():
            rankings = self._rank(x, codes, fold_of)

        # This random order assigns the samples to Dagging's parts, and breaks ties between nearest
        # neighbours.
        order = seeded_order(x.samples, seed, "sample")
        codes, fold_of, n_classes = codes[order], fold_of[order], len(self.classes_)
        length = len(self.ranking_)
        size, self._curve = min(self.n_features or length, length), None
        fold_sizes = [size] * self.n_folds_
        with stages.next("cross-validation"):
            if self.n_folds_:
                sizes = np.union1d(np.arange(1, length, self.step), [size, length])
                scaled = namespace(x.values).empty((self.n_folds_, length, len(codes)), np.float64)
                for fold, ranking in enumerate(rankings):
                    scaled[fold] = _scaled(x, ranking, order, fold_of != fold)[1]
                calls = learner.cross_validate(Folds(scaled, fold_of, codes, n_classes, sizes))
                confusions = confusions_by_fold(codes, calls, fold_of)
                self._curve = Curve.of(sizes, confusions)
                if self.n_features is None:
                    size = self._curve.choose(self.rule, self.target_mcc)
                    fold_sizes = self._sizes_without_each_fold(sizes, confusions)

        if self.n_folds_:
            panels = [ranking[:own] for ranking, own in zip(rankings, fold_sizes, strict=True)]
            self._calibrate_on_folds(x, order, codes, fold_of, panels, seed)
        else:
            groups = None if groups is None else groups[order]
            self._calibrate_on_new_folds(x.take_samples(order), codes, groups, size, seed)
        self.selected_, nobody = self.ranking_[:size], np.full(len(codes), -1)
        self.keep_profile(x, self.panel_, codes[np.argsort(order)])
        self.scale_, scaled = _scaled(x, self.selected_, order, nobody < 0)
        with stages.next("the panel"):
            whole = Folds(scaled[None], nobody, codes, n_classes, np.array([size]))
            self.fitted_ = learner.fit(whole, self.panel_)
        if isinstance(learner, Voting) and learner.unconverged:
            message = f"{learner.unconverged} SVM(s) stopped short of the optimum. Lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each sample's class, which depends on no other row of `X`."""
        calls = self.vote_shares(X).argmax(axis=1)
        return np.asarray(self.classes_[calls])

    def vote_shares(self, X: Any) -> np.ndarray:
        """Each class's share of the votes, samples x classes."""
        scaled = self._scaled_panel(X)
        return self._learner(0).support(self.fitted_, scaled, len(self.classes_))

    @property
    def panel_(self) -> pd.Index:
        """The names of the panel's features, in rank order."""
        return self.features_[self.selected_]

    @property
    def curve_(self) -> Any:
        """MCC, its standard error, accuracy and each class's MCC, by size."""
        check_is_fitted(self)
        return None if self._curve is None else self._curve.table(self.classes_)

    def state(self) -> dict[str, Any]:
        curve = None if self._curve is None else self._curve._asdict()
        return super().state() | {"curve": curve}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = super().from_state(state)
        model._curve = None if state["curve"] is None else Curve(**state["curve"])
        size = len(model.selected_)
        known = np.isin(model.selected_, np.arange(model.n_features_in_)).all()
        if not known or any(field.shape != (size,) for field in model.scale_):
            raise ValueError("its panel is inconsistent")
        model._learner(0).check(model.fitted_, size, len(model.classes_))
        return model

    def _scaled_panel(self, X: Any) -> Array:
        """The panel x new samples, on the training scale."""
        x = self._new_samples(X, "X")
        if (positions(self.panel_, x.features) < 0).any():
            require_coverage(x, self.panel_, self.min_coverage)
        self._refuse_other_scale(x)
        return self.scale_.apply(x.with_features(self.panel_).values.T)

    def _class_scores(self, X: Any) -> np.ndarray:
        scaled = self._scaled_panel(X)
        return _scores(self._learner(0), self.fitted_, scaled, len(self.classes_))

    def _uncalibrated(self, X: Any) -> np.ndarray:
        """Return the shares of the votes, which stand in for probabilities without calibration."""
        return self.vote_shares(X)

    def _sizes_without_each_fold(self, sizes: np.ndarray, confusions: np.ndarray) -> list[int]:
        """For each fold, return the panel size that the other folds would choose.

        A fold is used for calibration at that size. If it also helped to choose the size, its
        scores would look better than they are.
        """
        others = (np.delete(confusions, fold, axis=0) for fold in range(len(confusions)))
        return [Curve.of(sizes, rest).choose(self.rule, self.target_mcc) for rest in others]

    def _calibrate_on_folds(
        self,
        x: Matrix,
        order: np.ndarray,
        codes: np.ndarray,
        fold_of: np.ndarray,
        panels: list[np.ndarray],
        seed: int,
    ) -> None:
        """Arrange to calibrate later, on the folds and panels that gave the curve.

        Only the features in those panels are kept until then.
        """
        used = np.unique(np.concatenate(panels))
        kept, panels = (
            x.take_features(used).take_samples(order),
            [np.searchsorted(used, panel) for panel in panels],
        )
        self._calibrate_later(
            lambda twin: _held_out_scores(twin._learner(seed), kept, codes, fold_of, panels), codes
        )

    def _calibrate_on_new_folds(
        self, x: Matrix, codes: np.ndarray, groups: Any, size: int, seed: int
    ) -> None:
        def held_out_scores(twin: Self) -> np.ndarray:
            fold_of = twin._folds(x, codes, groups, seed, CALIBRATION_FOLDS)
            rankings = twin._rankings(x, codes, fold_of, size)["selected"][:-1]
            return _held_out_scores(twin._learner(seed), x, codes, fold_of, list(rankings))

        self._calibrate_later(held_out_scores, codes)

    def _learner(self, seed: int) -> Learner:
        one_of("classifier", self.classifier, CLASSIFIERS)
        compute = (self.backend, self.n_jobs)
        if self.classifier == "knn":
            return Neighbour(compute)
        if self.classifier == "forest":
            return Forest(positive_integer("n_estimators", self.n_estimators), seed, compute)
        parts = positive_integer("n_parts", self.n_parts) if self.classifier == "dagging" else 1
        if parts > MOST_PARTS:
            raise InputError(f"n_parts must be at most {MOST_PARTS}, not {parts}.")
        return Voting(positive_number("The cost C", self.C), parts, compute)

    def _check_choice(self) -> None:
        one_of("rule", self.rule, RULES)
        positive_integer("max_features", self.max_features)
        positive_integer("step", self.step)
        if not (isinstance(self.target_mcc, Real) and 0 <= float(self.target_mcc) <= 1):
            raise InputError(f"target_mcc must be from 0 to 1, not {self.target_mcc!r}.")
        if self.n_features is not None:
            positive_integer("n_features", self.n_features)
        elif self.n_folds == 0:
            raise InputError("Without folds there is no curve to choose from. Set n_features.")

    @staticmethod
    def _folds(x: Matrix, codes: np.ndarray, groups: Any, seed: int, n_folds: int) -> np.ndarray:
        if n_folds == 0:
            return np.full(len(codes), -1)
        units = as_text(x.samples if groups is None else groups).nunique()
        wanted = min(positive_integer("n_folds", n_folds), max(2, units))
        folds = assign_folds(x.samples, wanted, seed, groups, codes)
        return np.unique(folds, return_inverse=True)[1]

    def _rankings(
        self, x: Matrix, codes: np.ndarray, fold_of: np.ndarray, length: int
    ) -> engine.Arrays:
        """A ranking without each fold, and last one on all samples."""
        return rank_features(
            x,
            codes,
            lambda start, stop: 1 * (fold_of != np.arange(start, stop)[:, None]),
            int(fold_of.max()) + 2,
            recipe_for(self, x),
            min(length, len(x.features)),
            (self.backend, self.n_jobs),
        )

    def _rank(self, x: Matrix, codes: np.ndarray, fold_of: np.ndarray) -> np.ndarray:
        """Rank on all samples, and return the ranking of each fold."""
        wanted = max(self.max_features if self.n_folds_ else 0, self.n_features or 0)
        found = self._rankings(x, codes, fold_of, wanted)
        self.constant_ = ~found["varies"][-1]
        if self.constant_.all():
            raise InputError(
                f"Every feature of {x.source} is constant once discretised, in {len(codes)} "
                "sample(s). Check the data, or lower the threshold."
            )
        rankings = found["selected"][:, : (~self.constant_).sum()]
        self.ranking_ = rankings[-1]
        return np.asarray(rankings[:-1])


def _scores(learner: Learner, fitted: dict[str, Any], x: Array, n_classes: int) -> np.ndarray:
    """Samples x classes, highest for the class that the votes give."""
    votes = learner.support(fitted, x, n_classes)
    if isinstance(learner, Neighbour) or (isinstance(learner, Voting) and learner.n_parts == 1):
        # A single neighbour or a single SVM casts one vote, which cannot show how close the call
        # was. Their continuous scores are used instead.
        return led_by(votes.argmax(axis=1), learner.scores(fitted, x, n_classes))
    return votes


def _held_out_scores(
    learner: Learner, x: Matrix, codes: np.ndarray, fold_of: np.ndarray, panels: list[np.ndarray]
) -> np.ndarray:
    """Each fold's samples, scored by a classifier that was fitted without them on its panel."""
    xp, n_classes = namespace(x.values), int(codes.max()) + 1
    longest = max(map(len, panels))
    scaled = xp.zeros((len(panels), longest, len(codes)), np.float64)
    for fold, panel in enumerate(panels):
        scaled[fold, : len(panel)] = _scaled(x, panel, np.arange(len(codes)), fold_of != fold)[1]

    def part(fold: int, samples: np.ndarray, size: int) -> Array:
        return scaled[fold, :size].take(xp.asarray(np.flatnonzero(samples)), axis=1)

    def fit_alone(fold: int, panel: np.ndarray) -> dict[str, Any]:
        training, size = fold_of != fold, len(panel)
        known, nobody = part(fold, training, size)[None], np.full(training.sum(), -1)
        rest = Folds(known, nobody, codes[training], n_classes, np.array([size]))
        return learner.fit(rest, x.features[panel])

    if isinstance(learner, Voting):  # the zeros that pad a short panel do not affect a linear SVM
        sizes = [longest] * len(panels)
        fits = learner.fit_each(Folds(scaled, fold_of, codes, n_classes, np.array([longest])))
    else:
        sizes = list(map(len, panels))
        fits = [fit_alone(fold, panel) for fold, panel in enumerate(panels)]
    scores = np.full((len(codes), n_classes), np.nan)
    for fold, (fitted, size) in enumerate(zip(fits, sizes, strict=True)):
        held_out = fold_of == fold
        scores[held_out] = _scores(learner, fitted, part(fold, held_out, size), n_classes)
    return scores


def _scaled(
    x: Matrix, features: np.ndarray, order: np.ndarray, training: np.ndarray
) -> tuple[UnitScale, Array]:
    """The scale of the `training` samples, and features x samples in `order` on that scale."""
    xp = namespace(x.values)
    values = x.values.T[xp.asarray(features)].take(xp.asarray(order), axis=1)
    scale = UnitScale.of(values.take(xp.asarray(np.flatnonzero(training)), axis=1))
    return scale, scale.apply(values)
