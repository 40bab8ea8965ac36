"""`IntegrativeBiomarker`."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from gpuomics import engine
from gpuomics.analyses.biomarker.job import fitting_job, inner_folds, scoring_job
from gpuomics.errors import InputError
from gpuomics.estimators.base import LabelledModel, joined, one_of, positive_integer, seed_of
from gpuomics.estimators.new_cohort import require_coverage, scores_of_new
from gpuomics.kernels.trend.likelihood import KINDS, GeneModels
from gpuomics.stats.paired import Paired, pair_layers, shared_genes
from gpuomics.tables.align import join_samples
from gpuomics.tables.arrays import namespace, to_host
from gpuomics.tables.matrix import Matrix, as_matrix
from gpuomics.tables.names import examples, to_json
from gpuomics.tables.scale import Scale

KINDS_OF = {
    "rna": ("rna",),
    "protein": ("protein",),
    "both": ("rna", "protein"),
    "integrative": ("rna", "coupling"),
}
LAYERS = ("rna", "protein")
SHARE_OF_BEST = 0.5


@dataclass(eq=False, repr=False)
class IntegrativeBiomarker(ClassifierMixin, LabelledModel):  # type: ignore[misc]
    """Sharpnack et al.'s (2018) classifier of two classes, from each gene's RNA and protein.

    Per gene and class, protein is a trend-filtered function of RNA. A gene gives log odds from the
    residuals (its "coupling") or from its RNA alone, whichever predicts held-out training samples
    better. The chosen genes' log odds are summed, with equal priors. Missing values add nothing.

    `X` is a pair `(rna, protein)` of samples x genes, or one table with the column levels of
    `pd.concat({"rna": rna, "protein": protein}, axis=1)`, which scikit-learn can split. With
    `layers` "rna" or "protein", that layer's table is enough.

    Args:
        layers: "integrative"; or plain naive Bayes on "rna", "protein" or "both".
        select: Whether to choose genes, rather than use all.
        n_genes: How many to choose. By default, those with at least half the best one's skill.
        inner_folds: Folds within each class, for the penalty, the spreads and the skill.
        min_coverage: The share of the signature that new samples' tables must have.
        rescale: Whether to bring new samples to the training scale, gene by gene.
        random_state: The seed of the inner folds.
        backend: "auto", "numpy" or "cupy"; by default `GPUOMICS_BACKEND`, or else "auto".
        n_jobs: Threads; by default all allowed cores.

    Attributes:
        signature_: A row per chosen gene, best first: its kind, and its held-out skill (1 - Brier
            score / a coin's) and accuracy, with the classes weighted equally.
        skill_: Every gene's skill of each kind; NaN if it is constant or has too few values.
    """

    layers: str = "integrative"
    _: KW_ONLY
    select: bool = True
    n_genes: int | None = None
    inner_folds: int = 5
    min_coverage: float = 0.7
    rescale: bool = False

    _last_fitted = "signature_"
    _takes_missing = True
    _stored: ClassVar = {"models": GeneModels, "scales": dict[str, Scale]}

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit on the genes that both layers have. `groups` stay within an inner fold."""
        one_of("layers", self.layers, tuple(KINDS_OF))
        if self.n_genes is not None:
            positive_integer("n_genes", self.n_genes)
        if positive_integer("inner_folds", self.inner_folds) < 2:
            raise InputError("inner_folds must be at least 2, so that residuals are held out.")
        rna, protein = self._layers(X)
        given = rna.samples
        rna, codes = self._training_classes(rna.take_features(shared_genes(rna, protein)[0]), y)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} "
                f"classes: {examples(self.classes_)}. Choose two, or merge some."
            )
        pairs = pair_layers(rna, join_samples(rna, protein).right)
        codes = pairs.per_sample(pd.Series(codes, rna.samples), "y").to_numpy()
        if groups is not None:
            groups = replace(pairs, given_samples=given).per_sample(groups, "groups")
        roles = inner_folds(
            pairs.samples, codes, groups, self.inner_folds, seed_of(self.random_state)
        )
        job = fitting_job(pairs, codes, roles[None], self.layers == "integrative")
        self._keep(pairs, engine.run(job, self.backend, self.n_jobs))
        return self

    def gene_log_odds(self, X: Any) -> pd.DataFrame:
        """Samples x the signature's rows: each one's log odds of `classes_[1]`, or NaN."""
        check_is_fitted(self)
        tables = [self._new_samples(table, table.source) for table in self._layers(X)]
        rows = (
            self._on_training_scale(table, layer)
            for table, layer in zip(tables, LAYERS, strict=True)
        )
        job = scoring_job(self.models_, *rows)
        odds = engine.run(job, self.backend, self.n_jobs)["log_odds"]
        kinds = [KINDS.index(kind) for kind in self.signature_["kind"]]
        return pd.DataFrame(
            odds[np.arange(len(kinds)), kinds].T, tables[0].samples, self.signature_.index
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """The summed log odds of `classes_[1]`; zero for a sample without any evidence."""
        return np.asarray(np.nansum(np.ascontiguousarray(self.gene_log_odds(X)), axis=1))

    def predict(self, X: Any) -> np.ndarray:
        """Each sample's likelier class."""
        second = self.decision_function(X) > 0
        return np.asarray(self.classes_[second.astype(int)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Samples x classes. Genes count as independent, so these are too near 0 and 1."""
        return np.asarray(expit(self.decision_function(X)[:, None] * [-1, 1]))

    def required_genes(self, layer: str) -> pd.Index:
        """The signature's genes whose "rna" or "protein" is used."""
        return self.signature_.index[self.signature_["kind"].isin([layer, "coupling"])].unique()

    def state(self) -> dict[str, Any]:
        state = super().state() | {"skill": self.skill_.to_numpy()}
        signature = {name: self.signature_[name].tolist() for name in self.signature_}
        return state | {"signature": signature, "genes": to_json(self.signature_.index)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = super().from_state(state)
        model.skill_ = pd.DataFrame(state["skill"], model.features_.rename("gene"), list(KINDS))
        model.signature_ = pd.DataFrame(state["signature"], pd.Index(state["genes"], name="gene"))
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _layers(self, X: Any) -> tuple[Matrix, Matrix]:
        """A layer that is not needed may be absent, and is then all NaN."""
        if isinstance(X, tuple | list) and len(X) == 2 and all(map(_is_table, X)):
            return joined(as_matrix(X[0], "rna"), as_matrix(X[1], "protein"))
        if getattr(getattr(X, "columns", None), "nlevels", 1) == 2 and all(n in X for n in LAYERS):
            return as_matrix(X["rna"], "rna"), as_matrix(X["protein"], "protein")
        if self.layers not in LAYERS:
            raise InputError(
                f"layers={self.layers!r} needs RNA and protein. Give X as (rna, protein), or as "
                "pd.concat({'rna': rna, 'protein': protein}, axis=1)."
            )
        table = as_matrix(X, "X")
        absent = replace(table, values=namespace(table.values).full(table.values.shape, np.nan))
        return (table, absent) if self.layers == "rna" else (absent, table)

    def _keep(self, pairs: Paired, found: engine.Arrays) -> None:
        skill, accuracy = found["skill"][:, 0], found["accuracy"][:, 0]
        genes, kinds = choose_genes(skill, self.layers, self.select, self.n_genes)
        if not len(genes):
            raise InputError(
                "No gene can be used: each is constant, or has too few values in one class."
            )
        self.skill_ = pd.DataFrame(skill, pairs.genes.rename("gene"), list(KINDS)).iloc[
            pairs.given_order
        ]
        columns = {"kind": np.array(KINDS)[kinds], "skill": skill[genes, kinds]}
        columns["accuracy"] = accuracy[genes, kinds]
        self.models_ = GeneModels(*(found[name][genes] for name in GeneModels._fields))
        self.scales_ = {
            layer: Scale.of(Matrix(values.T, pairs.samples, pairs.genes, layer))
            for layer, values in zip(LAYERS, (pairs.x, pairs.y), strict=True)
        }
        self.signature_ = pd.DataFrame(columns, pairs.genes[genes].rename("gene"))

    def _on_training_scale(self, table: Matrix, layer: str) -> np.ndarray:
        """The signature's rows x samples."""
        needed, scale = self.required_genes(layer), self.scales_[layer]
        if len(needed):
            require_coverage(table, needed, self.min_coverage)
            scores = scores_of_new(table, scale, self.rescale)  # which refuses another scale
            if self.rescale:
                table = replace(scores, values=scale.restore(to_host(scores.values)))
        return to_host(table.with_features(self.signature_.index).values).T


def choose_genes(
    skill: np.ndarray, layers: str, select: bool, n_genes: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of `skill` (genes x kinds) that form the signature, best first."""
    skill = np.where(np.isin(KINDS, KINDS_OF[layers]) & ~np.isnan(skill), skill, -np.inf)
    offered = np.isfinite(skill)
    if layers == "integrative":
        offered &= np.arange(len(KINDS)) == skill.argmax(axis=1)[:, None]
    genes, kinds = np.nonzero(offered)
    order = np.argsort(-skill[genes, kinds], kind="stable")
    if select and len(order):
        ranked = skill[genes, kinds][order]
        order = order[: n_genes or max(1, int((ranked >= SHARE_OF_BEST * ranked[0]).sum()))]
    return genes[order], kinds[order]


def _is_table(value: Any) -> bool:
    return isinstance(value, Matrix) or getattr(value, "ndim", None) == 2
