"""The ridge model, and the stack's other linear terms, as jobs for the engine."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.backend import Array, Backend
from gpuomics.estimators.cohorts import Cohort
from gpuomics.kernels.ridge import terms
from gpuomics.kernels.ridge.terms import LIMIT, OWN_LIMIT, TERMS, Formulas
from gpuomics.tables.arrays import namespace, to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import as_text, genes_of, positions, to_json
from gpuomics.tables.order import name_order
from gpuomics.tables.scale import fill_with_mean

MOST_PARTNERS = 256


@dataclass(frozen=True, eq=False)
class FittedFormulas:
    """Linear formulas for some `targets`, on z-scores."""

    features: pd.Index
    proteins: pd.Index  # whose transcripts `formulas.neighbours` points to
    targets: pd.Index
    basis: np.ndarray  # basis functions x features
    formulas: Formulas

    def predict(
        self, scores: Matrix, genes: pd.Index, backend: str | None, n_jobs: int | None
    ) -> np.ndarray:
        """Formulas x samples x targets, for transcripts' z-scores. `genes` are `proteins`' own."""
        order, new = _new_arrays(scores, self.features, genes)
        cells = len(order) * self.formulas.dual.shape[1]
        job = engine.Job(
            name="predictions",
            count=len(self.targets),
            shared=new | {"basis": self.basis},
            prepare=_prepare_new,
            inputs=lambda start, stop: {
                k: v[start:stop] for k, v in self.formulas._asdict().items()
            },
            compute=_predict_batch,
            options=None,
            prepared_bytes=16 * len(order) * len(self.basis),
            working_bytes=24 * (cells + len(order) * self.formulas.sparse.shape[2]),
            result_bytes=8 * cells,
        )
        predictions = engine.run(job, backend, n_jobs)["predictions"]
        return np.asarray(predictions.transpose(1, 2, 0)[:, np.argsort(order)])

    def state(self) -> dict[str, Any]:
        """For storage."""
        names = {name: to_json(getattr(self, name)) for name in ("features", "proteins", "targets")}
        return names | {"basis": self.basis} | self.formulas._asdict()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "FittedFormulas":
        """The inverse of `state`."""
        features, proteins, targets = (
            pd.Index(state[n]) for n in ("features", "proteins", "targets")
        )
        formulas = Formulas(*(state[name] for name in Formulas._fields))
        return cls(features, proteins, targets, state["basis"], formulas)


def fit_formulas(
    cohorts: Sequence[Cohort],
    kernel_features: pd.Index,
    targets: pd.Index,
    blends: np.ndarray,
    complexes: Mapping[str, Iterable[str]],
    compute: dict[str, Any],
) -> FittedFormulas:
    """Fit `targets` on z-scored `cohorts`, which have the same features in the same order.

    `blends` is formulas x `TERMS`, or a single 1 for the ridge alone. All proteins inform the fit.
    """
    features, proteins = (matrix.features for matrix in cohorts[0])
    job, norm = _fitting_job(cohorts, kernel_features, targets, blends, complexes)
    formulas = Formulas(**engine.run(job, compute["backend"], compute["n_jobs"]))
    basis = to_host(job.shared["x"]) / norm  # a new sample is scaled as the first cohort's were
    return FittedFormulas(features, proteins, targets, basis, formulas)


def predict_by_formulas(
    cohorts: Sequence[Cohort],
    kernel_features: pd.Index,
    targets: pd.Index,
    blends: np.ndarray,
    complexes: Mapping[str, Iterable[str]],
    compute: dict[str, Any],
    scores: Matrix,
) -> tuple[np.ndarray, np.ndarray]:
    """What `fit_formulas` would predict for `scores`, and its spreads. It moves no formulas."""
    job, norm = _fitting_job(cohorts, kernel_features, targets, blends, complexes)
    features, proteins = (matrix.features for matrix in cohorts[0])
    order, new = _new_arrays(scores, features, genes_of(proteins, scores.features))
    cells = len(order) * len(blends)
    job = replace(
        job,
        shared=job.shared | new | {"norm": np.array([norm])},
        prepared_bytes=job.prepared_bytes + int(job.shared["x"].nbytes),
        working_bytes=job.working_bytes + 24 * (cells + 260 * len(order)),
        result_bytes=8 * (cells + 1),
    )
    results = engine.run(job, compute["backend"], compute["n_jobs"])
    return results["predictions"].transpose(1, 2, 0)[:, np.argsort(order)], results["spread"]


def _fitting_job(
    cohorts: Sequence[Cohort],
    kernel_features: pd.Index,
    targets: pd.Index,
    blends: np.ndarray,
    complexes: Mapping[str, Iterable[str]],
) -> tuple[engine.Job, float]:
    proteins = cohorts[0].protein.features
    shared, norm = _shared_arrays(cohorts, kernel_features)
    x, y = shared["x"], shared["y"]
    stack, places = blends.shape[1] == len(TERMS), positions(targets, proteins)
    partners = _partners(complexes if stack else {}, proteins)[places]
    width = len(x) + stack * 260
    job = engine.Job(
        name="ridge models",
        count=len(targets),
        shared=shared,
        prepare=_prepare_stack if stack else _prepare_ridge,
        inputs=lambda start, stop: {
            "proteins": places[start:stop],
            "partners": partners[start:stop],
        },
        compute=_fit_batch,
        options=blends.tolist(),
        prepared_bytes=_prepared_bytes(len(y), len(proteins), stack),
        working_bytes=8
        * (len(x) ** 2 + 2 * blends.shape[1] * width + stack * (12 * len(proteins) + 128 * len(x))),
        result_bytes=8 * (len(blends) * width + 260),
        operations=len(x) * (8 * len(x) + stack * 4 * len(proteins)),
    )
    return job, norm


def bytes_to_fit(cohorts: Sequence[Cohort], stack: bool) -> int:
    """About the most that `fit_formulas` holds at once."""
    n_samples = sum(len(cohort.rna.samples) for cohort in cohorts)
    n_features, n_proteins = (len(matrix.features) for matrix in cohorts[0])
    return 8 * n_samples * (n_features + 2 * n_proteins) + _prepared_bytes(
        n_samples, n_proteins, stack
    )


def _prepared_bytes(n_samples: int, n_proteins: int, stack: bool) -> int:
    return 8 * n_samples * ((7 if stack else 5) * n_proteins + 8 * n_samples)


def _shared_arrays(
    cohorts: Sequence[Cohort], kernel_features: pd.Index
) -> tuple[engine.Arrays, float]:
    """All samples, by cohort and name, and what the first cohort's transcripts were divided by."""
    xp = namespace(*(matrix.values for cohort in cohorts for matrix in cohort))
    features, proteins = (matrix.features for matrix in cohorts[0])
    in_kernel = xp.asarray(positions(features, kernel_features) >= 0)
    sizes = [len(cohort.rna.samples) for cohort in cohorts]
    x, y, own = (xp.empty((sum(sizes), len(names))) for names in (features, proteins, proteins))
    norms = []
    for (rna, protein), end in zip(cohorts, np.cumsum(sizes), strict=True):
        start = end - len(rna.samples)
        rows = xp.asarray(start + np.argsort(name_order(rna.samples)))
        x[rows] = xp.asarray(fill_with_mean(rna).values).clip(-LIMIT, LIMIT) * in_kernel
        y[rows] = xp.asarray(protein.values).clip(-OWN_LIMIT, OWN_LIMIT)
        own[rows] = xp.asarray(_own_transcripts(rna, genes_of(proteins, rna.features)))
        # The kernel's diagonal averages 1 in each cohort, however many transcripts that has.
        norms.append(math.sqrt(max(float((x[start:end] ** 2).sum()), 1.0) / len(rows)))
        x[start:end] /= norms[-1]
    return {"x": x, "y": y, "own": own, "cohort": np.repeat(np.arange(len(sizes)), sizes)}, norms[0]


def _new_arrays(
    scores: Matrix, features: pd.Index, genes: pd.Index
) -> tuple[np.ndarray, engine.Arrays]:
    """The samples to predict, and their order. That is by name, as BLAS rounds by position."""
    order = name_order(scores.samples)
    scores = scores.take_samples(order)
    x = fill_with_mean(scores.with_features(features)).values.clip(-LIMIT, LIMIT)
    return order, {"new_x": x, "new_own": _own_transcripts(scores, genes).T}


def _own_transcripts(scores: Matrix, genes: pd.Index) -> Array:
    return fill_with_mean(scores.with_features(genes)).values.clip(-OWN_LIMIT, OWN_LIMIT)


def _partners(complexes: Mapping[str, Iterable[str]], proteins: pd.Index) -> np.ndarray:
    """For each protein, those that share a complex with it, padded with -1."""
    shared: list[set[int]] = [set() for _ in proteins]
    names = as_text({name for members in complexes.values() for name in members})
    place_of = dict(zip(names, positions(names, proteins).tolist(), strict=True))
    for members in complexes.values():
        places = {place_of[str(name)] for name in members} - {-1}
        for place in places if len(places) <= MOST_PARTNERS else ():
            shared[place] |= places - {place}
    table = np.full((len(proteins), min(MOST_PARTNERS, max(1, *map(len, shared)))), -1)
    for place in place_of.values():
        table[place, : len(shared[place])] = sorted(shared[place])[:MOST_PARTNERS]
    return table


def _prepare_ridge(backend: Backend, shared: engine.Arrays) -> Any:
    return _prepare(backend, shared, stack=False)


def _prepare_stack(backend: Backend, shared: engine.Arrays) -> Any:
    return _prepare(backend, shared, stack=True)


def _prepare(backend: Backend, shared: engine.Arrays, stack: bool) -> tuple[terms.Prepared, Any]:
    """The training samples, and the new ones if there are any."""
    x, new = shared["x"], None
    if "new_x" in shared:
        new = _prepare_new(backend, shared | {"basis": x / shared["norm"]})
    return terms.prepare(backend.xp, x, shared["y"], shared["own"], shared["cohort"], stack), new


def _fit_batch(
    backend: Backend, prepared: Any, inputs: engine.Arrays, blends: Any
) -> engine.Arrays:
    training, new = prepared
    formulas = terms.fit_formulas(backend, training, **inputs, blends=backend.xp.asarray(blends))
    if new is None:
        return formulas._asdict()
    return {"predictions": terms.evaluate(backend, formulas, *new), "spread": formulas.spread}


def _prepare_new(backend: Backend, shared: engine.Arrays) -> tuple[Array, Array]:
    xp, x = backend.xp, shared["new_x"]
    return xp.concatenate([shared["basis"] @ x.T, xp.ones((1, len(x)))]), shared["new_own"]


def _predict_batch(
    backend: Backend, new: Any, inputs: engine.Arrays, options: None
) -> engine.Arrays:
    return {"predictions": terms.evaluate(backend, Formulas(**inputs), *new)}
