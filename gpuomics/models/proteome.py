"""`ProteomePredictor`: protein abundance from RNA, after Li et al. (2019)."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from gpuomics.engine import Stages
from gpuomics.errors import InputError
from gpuomics.models.base import ManyTargetRegressor, joined, one_of
from gpuomics.models.cohorts import LEAST_VALUES, Cohort, pool, well_measured
from gpuomics.models.forest import PerGeneForest
from gpuomics.models.new_cohort import require_coverage, scores_of_new
from gpuomics.models.trees import FittedForests
from gpuomics.tables.arrays import namespace, to_host
from gpuomics.tables.matrix import Matrix, as_matrix
from gpuomics.tables.names import as_text, examples, positions, to_json
from gpuomics.tables.scale import Scale, fill_with_mean

MODELS = ("paper", "forest", "rna")
DEPTHS = {"pooled_forest": 5, "forest": 3}
RNA_WEIGHT = 0.25


class ProteomePredictor(ManyTargetRegressor):
    """Predict each protein from the transcriptome, in the protein's own units.

    Li H, et al. Joint learning improves protein abundance prediction in cancers. BMC Biology,
    2019. The paper's model is 0.25 x the protein's own transcript + 0.75 x a forest on all
    transcripts. With further cohorts, a forest on the pooled samples takes half the forest's
    share. Unlike the paper, every term is a z-score, so the weights do not depend on units.

    Args:
        model: "paper" (that blend), "forest" (its forests alone) or "rna" (its first term alone).
        n_estimators: Trees per forest.
        features: "all" transcripts, or only those "matched" by a protein of the same name.
        rescale: Whether `predict` standardises each gene within the new cohort, for one that was
            measured on another scale. Otherwise another scale is an error.
        min_coverage: The share of the model's features that a new table must have.
        engine: "batched", or "library" to fit one forest at a time with cuML or scikit-learn.
        random_state: The seed.
        backend: "auto", "numpy" or "cupy"; by default `GPUOMICS_BACKEND`, or else "auto".
        n_jobs: Threads; by default all allowed cores.

    Attributes:
        required_features_: The transcripts that the model draws on.
    """

    def __init__(
        self,
        model: str = "paper",
        *,
        n_estimators: int = 100,
        features: str = "all",
        rescale: bool = False,
        min_coverage: float = 0.7,
        engine: str = "batched",
        random_state: Any = 0,
        backend: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.n_estimators = n_estimators
        self.features = features
        self.rescale = rescale
        self.min_coverage = min_coverage
        self.engine = engine
        self.random_state = random_state
        self.backend = backend
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        cohorts: Sequence[tuple[Any, Any]] = (),
        targets: Iterable[Any] | None = None,
    ) -> Self:
        """Fit on RNA (`X`) and protein (`y`), both samples x genes. Both may hold NaN.

        `cohorts` are further (RNA, protein) pairs. `targets` names the proteins to fit, and
        changes none of their results.
        """
        training = self._training_sets(X, y, cohorts, targets)
        stages = _stages(training)
        forests = {}
        for name, (x, proteins) in training.items():
            with stages.next():
                forests[name] = self._forest(name).fit(x, proteins).forests_
        self.forests_ = forests
        return self

    def predict(self, X: Any) -> Any:
        """Samples x proteins. NaN for a sample, or a protein, with too little data."""
        rna = self._new_samples(X, "the RNA table")
        require_coverage(rna, self.required_features_, self.min_coverage)
        scores = scores_of_new(rna, self.rna_scale_, self.rescale)
        filled, stages = fill_with_mean(scores), Stages([1] * len(self.forests_))
        terms = {}
        for name, forests in self.forests_.items():
            with stages.next():
                terms[name] = forests.predict(filled, self.backend, self.n_jobs), forests.targets
        predictions = self._blend(scores, terms)["blend"]
        predictions[self._sparse(rna)] = np.nan
        if self.model == "rna":
            predictions[:, self.transcripts_lacking(rna)] = np.nan
        return self._labelled_like(rna, predictions, self.protein_scale_.features)

    def predict_held_out(
        self,
        training: Cohort,
        held_out: Matrix,
        cohorts: Sequence[Cohort] = (),
        targets: Iterable[Any] | None = None,
    ) -> dict[str, np.ndarray]:
        """What `fit` and `predict` would give as "blend", and each term alone. Keeps no trees."""
        sets = self._training_sets(*training, cohorts, targets)
        scores = self.rna_scale_.standardise(held_out)
        filled, stages = fill_with_mean(scores), _stages(sets)
        terms = {}
        for name, (x, y) in sets.items():
            with stages.next():
                terms[name] = self._forest(name).predict_held_out(x, y, filled), y.features
        return self._blend(scores, terms)

    def transcripts_lacking(self, rna: Matrix) -> np.ndarray:
        """Which proteins had their own transcript in training, but have none in `rna`."""
        own = rna.with_features(self.protein_scale_.features).observed() > 0
        return np.asarray((self.own_transcripts() >= 0) & ~own)

    def own_transcripts(self) -> np.ndarray:
        """Each protein's transcript, as a position in `rna_scale_`; -1 if it has none."""
        return positions(self.protein_scale_.features, self.rna_scale_.features)

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "rna_scale": self.rna_scale_.state(),
            "protein_scale": self.protein_scale_.state(),
            "required_features": to_json(self.required_features_),
            "typical_coverage": self.typical_coverage_,
            "forests": {name: forests.state() for name, forests in self.forests_.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = super().from_state(state)
        model.rna_scale_ = Scale.from_state(state["rna_scale"])
        model.protein_scale_ = Scale.from_state(state["protein_scale"])
        model.required_features_ = pd.Index(state["required_features"])
        model.typical_coverage_ = state["typical_coverage"]
        model.forests_ = {name: FittedForests.from_state(s) for name, s in state["forests"].items()}
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "forests_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _training_sets(
        self, X: Any, y: Any, cohorts: Sequence[tuple[Any, Any]], targets: Iterable[Any] | None
    ) -> dict[str, Cohort]:
        """Learn the scales, and return the z-scores that each forest is to be fitted on."""
        one_of("model", self.model, MODELS)
        one_of("features", self.features, ("all", "matched"))
        if cohorts and self.model == "rna":
            raise InputError("The rna model has no use for further cohorts. Leave them out.")
        self.__dict__.pop("forests_", None)
        rna, protein = self._training_pair(X, y, ("the RNA table", "the protein table"))
        by_name = np.argsort(as_text(rna.features))  # so that sums over genes have one order
        rna = rna.take_features(by_name[rna.observed()[by_name] >= LEAST_VALUES])
        usable = well_measured(rna)
        if self.features == "matched":
            usable &= positions(rna.features, protein.features) >= 0
        if not usable.any():
            raise InputError(
                f"{rna.source} has no transcript to learn from among its {len(rna.samples)} "
                f"sample(s). One must have {LEAST_VALUES} values, and values in half the samples"
                + (f", and a match in {protein.source}." if self.features == "matched" else ".")
            )
        if targets is not None:
            protein = protein.take_features(_chosen(protein, targets))
        learnable = protein.observed() >= LEAST_VALUES
        if not learnable.any():
            raise InputError(
                f"No protein of {protein.source} has {LEAST_VALUES} values to learn from."
            )
        scale = Scale.of(protein)
        self.protein_scale_ = Scale(
            scale.features, np.where(learnable, scale.mean, np.nan), scale.deviation
        )
        self.rna_scale_ = Scale.of(rna)
        own = self.own_transcripts()
        if self.model == "rna" and (own < 0).all():
            raise InputError(
                f"No protein is named like a transcript. {protein.source} has "
                f"{examples(protein.features)}; {rna.source} has {examples(rna.features)}."
            )
        required = usable & (self.model != "rna")
        required[own[own >= 0]] |= self.model != "forest"
        self.required_features_ = rna.features[required]
        self.typical_coverage_ = float(np.median(self._coverage(rna)))
        if self.model == "rna":
            return {}

        main = Cohort(
            fill_with_mean(self.rna_scale_.standardise(rna).take_features(np.flatnonzero(usable))),
            scale.standardise(protein).take_features(np.flatnonzero(learnable)),
        )
        others = [
            Cohort(
                *joined(as_matrix(x, f"cohort {n}'s RNA"), as_matrix(p, f"cohort {n}'s protein"))
            )
            for n, (x, p) in enumerate(cohorts, 1)
        ]
        # The larger job comes first, so that a lack of memory shows at once.
        sets = {"pooled_forest": pool(main, others)} if others else {}
        return {name: s for name, s in (sets | {"forest": main}).items() if len(s.protein.features)}

    def _forest(self, name: str) -> PerGeneForest:
        return PerGeneForest(
            self.n_estimators,
            max_depth=DEPTHS[name],
            engine=self.engine,
            random_state=self.random_state,
            backend=self.backend,
            n_jobs=self.n_jobs,
        )

    def _blend(
        self, scores: Matrix, forests: dict[str, tuple[np.ndarray, pd.Index]]
    ) -> dict[str, np.ndarray]:
        """Each term and their blend, in the proteins' units."""
        proteins = self.protein_scale_.features
        terms = {"rna": self._own_transcript_term(scores)}
        for name, (predictions, targets) in forests.items():
            terms[name] = (
                Matrix(predictions, scores.samples, targets, name).with_features(proteins).values
            )
        blend = terms["rna"] if self.model == "rna" else terms["forest"]
        if "pooled_forest" in terms:
            pooled = terms["pooled_forest"]
            blend = np.where(np.isnan(pooled), blend, (blend + pooled) / 2)
        if self.model == "paper":
            blend = RNA_WEIGHT * terms["rna"] + (1 - RNA_WEIGHT) * blend
        return {
            name: self.protein_scale_.restore(z) for name, z in (terms | {"blend": blend}).items()
        }

    def _own_transcript_term(self, scores: Matrix) -> np.ndarray:
        """A protein without a transcript gets the sample's mean over all of them."""
        filled, own = fill_with_mean(scores), self.own_transcripts()
        summed = to_host(namespace(filled.values).ascontiguousarray(filled.values).sum(axis=1))
        overall = summed / np.maximum(scores.observed(axis=1), 1)
        transcripts = to_host(filled.take_features(np.maximum(own, 0)).values)
        return np.where(own >= 0, transcripts, overall[:, None])

    def _coverage(self, rna: Matrix) -> np.ndarray:
        required = self.required_features_
        return np.asarray(rna.with_features(required).observed(axis=1) / len(required))

    def _sparse(self, rna: Matrix) -> np.ndarray:
        coverage = self._coverage(rna)
        return np.asarray((coverage < self.min_coverage * self.typical_coverage_) | (coverage == 0))


def _stages(sets: dict[str, Cohort]) -> Stages:
    """A forest's time grows with its cells and, roughly, with its depth."""
    return Stages([x.values.size * len(y.features) * DEPTHS[name] for name, (x, y) in sets.items()])


def _chosen(protein: Matrix, targets: Iterable[Any]) -> np.ndarray:
    names = as_text(targets).unique()
    places = positions(names, protein.features)
    if len(names) == 0 or (places < 0).any():
        raise InputError(
            f"{(places < 0).sum()} of the {len(names)} target(s) are not in {protein.source}: "
            f"{examples(names[places < 0])}. It has {examples(protein.features)}."
        )
    return places
