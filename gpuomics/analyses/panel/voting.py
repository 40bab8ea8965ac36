"""One-vs-one linear SVMs that vote: Weka's SMO and, on several disjoint parts, its Dagging."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuomics import engine
from gpuomics.analyses.panel.folds import Compute, Folds, UnitScale
from gpuomics.backend import Backend
from gpuomics.engine.job import TEAM_THREADS
from gpuomics.estimators.votes import narrowest_margins
from gpuomics.kernels.panel import machines
from gpuomics.tables.arrays import Array, namespace, to_host


@dataclass
class Voting:
    """A machine for each pair of classes in each part. Ties go to the earlier class."""

    cost: float
    n_parts: int
    compute: Compute
    unconverged: int = 0  # of all the machines fitted so far

    def cross_validate(self, folds: Folds) -> np.ndarray:
        found, voters = self._run(folds, folds.held_out())
        ayes = found["ayes"].reshape(len(voters), -1, *found["ayes"].shape[1:])
        calls = [
            _tally(of_fold, present.sum(axis=1), folds.n_classes).argmax(axis=0)
            for of_fold, present in zip(ayes, voters, strict=True)
        ]
        return folds.by_sample(np.array(calls))

    def fit(self, folds: Folds, panel: pd.Index) -> dict[str, Any]:
        return self.fit_each(folds)[0]

    def fit_each(self, folds: Folds) -> list[dict[str, Any]]:
        """Fit every fold's machines in one job, so that a GPU is waited for only once."""
        found, voters = self._run(folds, None)
        by_fold = {name: np.split(array, len(voters)) for name, array in found.items()}
        return [
            {name: parts[fold] for name, parts in by_fold.items()} | {"voters": own.sum(axis=1)}
            for fold, own in enumerate(voters)
        ]

    def support(self, fitted: dict[str, Any], x: Array, n_classes: int) -> np.ndarray:
        xp = namespace(x)
        weights, intercept = xp.asarray(fitted["weights"]), xp.asarray(fitted["intercept"])
        ayes = [
            to_host(machines.votes_positive(weights[pair], intercept[pair], x).sum(axis=0))
            for pair in range(len(weights))
        ]
        votes = _tally(np.array(ayes), fitted["voters"], n_classes).T
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def scores(self, fitted: dict[str, Any], x: Array, n_classes: int) -> np.ndarray:
        """Each class's narrowest margin, for machines that were fitted on one part."""
        products = to_host(namespace(x).asarray(fitted["weights"][:, 0]) @ x)
        return narrowest_margins((products + fitted["intercept"]).T, n_classes)

    def check(self, fitted: dict[str, Any], n_features: int, n_classes: int) -> None:
        pairs, parts = n_classes * (n_classes - 1) // 2, fitted["intercept"].shape[-1]
        shapes = [fitted[name].shape for name in ("weights", "intercept", "voters")]
        if shapes != [(pairs, parts, n_features), (pairs, parts), (pairs,)]:
            raise ValueError("its machines are inconsistent")

    def _run(self, folds: Folds, held_out: np.ndarray | None) -> tuple[engine.Arrays, np.ndarray]:
        """An item is a fold and a pair. Also returns which parts vote: folds x pairs x parts."""
        n_folds, n_features, _ = folds.x.shape
        first, second = np.triu_indices(folds.n_classes, 1)
        members = np.array([self._deal(folds, fold) for fold in range(n_folds)])
        counts = members @ np.eye(folds.n_classes)[folds.codes]
        lengths = (counts[..., first] + counts[..., second]).astype(int).transpose(0, 2, 1)
        stretch = np.array([_stretch(folds.x[fold], members[fold]) for fold in range(n_folds)])

        def inputs(start: int, stop: int) -> engine.Arrays:
            fold, pair = np.divmod(np.arange(start, stop), len(first))
            sign = 1.0 * (folds.codes == second[pair, None]) - (folds.codes == first[pair, None])
            y = (sign[:, None, :] * members[fold]).reshape(-1, len(folds.codes))
            rows = np.argsort(y == 0, axis=1, kind="stable")[:, : lengths[fold, pair].max() or 1]
            return {
                "fold": fold.repeat(self.n_parts),
                "rows": rows,
                "y": np.take_along_axis(y, rows, axis=1),
                "stretch": stretch[fold].reshape(-1, n_features),
            }

        shared = {"x": folds.x, "sizes": folds.sizes}
        results = 8 * self.n_parts * (n_features + 1)
        if held_out is not None:
            shared["held_out"], results = held_out, len(folds.sizes) * held_out.shape[1]
        longest = int(lengths.max())
        each = machines.bytes_per_problem(longest, n_features, len(folds.sizes))
        job = engine.Job(
            name="class pairs",
            count=n_folds * len(first),
            shared=shared,
            prepare=_with_samples_in_rows,
            inputs=inputs,
            compute=_fit_batch,
            options=(self.cost, self.n_parts, machines.suits_primal(longest, n_features)),
            prepared_bytes=8 * n_folds * len(folds.codes) * (n_features + 64),
            working_bytes=self.n_parts * (each + 17 * (results + len(folds.codes))),
            result_bytes=results,
            operations=4 * self.n_parts * longest**2 * n_features,
            gpu_threads=self.n_parts * TEAM_THREADS,
        )
        found = engine.run(job, *self.compute)
        self.unconverged += int(found.pop("failures").sum())
        return found, lengths > 0

    def _deal(self, folds: Folds, fold: int) -> np.ndarray:
        """Parts x samples: the training samples, in random order, are dealt out by class.

        A class with fewer samples than parts goes round again. A part without it would always
        vote against it.
        """
        training = np.flatnonzero(folds.fold_of != fold)
        by_class = training[np.argsort(folds.codes[training], kind="stable")]
        part_of = np.full(len(folds.codes), -1)
        part_of[by_class] = np.arange(len(training)) % self.n_parts
        members = part_of == np.arange(self.n_parts)[:, None]
        for code in np.unique(folds.codes[training]):
            own = training[folds.codes[training] == code]
            lacking = np.flatnonzero(~members[:, own].any(axis=1))
            members[lacking, np.resize(own, len(lacking))] = True
        return np.asarray(members)


def _stretch(x: Array, members: np.ndarray) -> np.ndarray:
    """Return the factors (parts x features) that scale each part by its own range.

    The matching shift is not applied, because the SVM's intercept absorbs it.
    """
    extent = np.ones((len(members), len(x)))
    if len(members) > 1:
        for part in np.flatnonzero(members.any(axis=1)):
            rows = namespace(x).asarray(np.flatnonzero(members[part]))
            extent[part] = UnitScale.of(x.take(rows, axis=1)).extent
    return 1 / np.where(extent > 0, extent, np.inf)


def _tally(ayes: np.ndarray, voters: np.ndarray, n_classes: int) -> np.ndarray:
    """Count each class's votes. `ayes` holds, for each pair of classes, those for the second."""
    votes = np.zeros((n_classes, *ayes.shape[1:]), np.int32)
    for pair, (first, second) in enumerate(zip(*np.triu_indices(n_classes, 1), strict=True)):
        votes[second] += ayes[pair]
        votes[first] += int(voters[pair]) - ayes[pair]
    return votes


def _with_samples_in_rows(backend: Backend, shared: engine.Arrays) -> engine.Arrays:
    return shared | {"by_sample": machines.by_sample(backend, shared["x"])}


def _fit_batch(
    backend: Backend, shared: engine.Arrays, inputs: engine.Arrays, options: tuple[float, int, bool]
) -> engine.Arrays:
    xp, x, (cost, n_parts, in_primal) = backend.xp, shared["x"], options
    problems = machines.Problems(**inputs)
    fit = machines.fit_primal_prefixes if in_primal else machines.fit_prefixes
    found = fit(backend, shared["by_sample"], problems, shared["sizes"], cost)
    weights, intercept, failures = (a.reshape(-1, n_parts, *a.shape[1:]) for a in found)
    if "held_out" not in shared:
        return {
            "weights": weights[:, :, -1],
            "intercept": intercept[:, :, -1],
            "failures": failures,
        }
    fold_of, ayes = to_host(inputs["fold"])[::n_parts], []
    for fold in np.unique(fold_of):
        own = slice(*np.searchsorted(fold_of, [fold, fold + 1]).tolist())
        asked = x[int(fold)].take(shared["held_out"][int(fold)], axis=1)
        votes = machines.votes_positive(weights[own], intercept[own], asked)
        ayes.append(votes.sum(axis=1, dtype=np.uint8))
    return {"ayes": xp.concatenate(ayes), "failures": failures}
