"""Two layers of the same genes and samples, in an order that does not depend on the input's."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.align import join_samples
from gpuomics.tables.arrays import Array, move, namespace, to_host
from gpuomics.tables.matrix import Matrix, as_matrix
from gpuomics.tables.names import as_text, examples, positions, require_unique
from gpuomics.tables.order import name_order

EXPLAINED = 1e-10
"""Residuals below this share of a gene's spread are rounding errors."""


@dataclass(frozen=True, eq=False)
class Paired:
    """Genes x samples, both sorted by name. Bare arrays keep their order."""

    x: Array
    y: Array
    genes: pd.Index
    samples: pd.Index
    given_samples: pd.Index  # of the first table, for values that come without names
    given_order: np.ndarray  # the rows in the order of the first table's genes
    labelled: bool

    def complete(self) -> "Paired":
        """With NaN in both layers wherever either has one."""
        xp = namespace(self.x)
        gaps = xp.isnan(self.x) | xp.isnan(self.y)
        if not bool(gaps.any()):
            return self
        return replace(self, x=xp.where(gaps, np.nan, self.x), y=xp.where(gaps, np.nan, self.y))

    def per_sample(self, values: Any, name: str) -> pd.Series:
        """`values` in this order: a series by name, and anything else by position."""
        values = values.to_pandas() if hasattr(values, "to_pandas") else values
        if not (self.labelled and isinstance(values, pd.Series)):
            if len(values) != len(self.given_samples):
                raise InputError(
                    f"{name} has {len(values)} values for {len(self.given_samples)} samples."
                )
            plain = values.array if isinstance(values, pd.Series) else to_host(values)
            values = pd.Series(plain, self.given_samples, name=getattr(values, "name", name))
        require_unique(values.index, "sample", name)
        known = values.dropna()
        places = positions(self.samples, known.index)
        if (places < 0).any():
            raise InputError(
                f"{(places < 0).sum()} sample(s) have no value in {name}: "
                f"{examples(self.samples[places < 0])}. Fill it in, or leave those samples out."
            )
        return known.iloc[places].set_axis(self.samples)

    def units(self, groups: Any) -> np.ndarray:
        """A code per sample, which the samples of a group share."""
        if groups is None:
            return np.arange(len(self.samples))
        return np.unique(as_text(self.per_sample(groups, "groups")), return_inverse=True)[1]


def pair_layers(first: Any, second: Any, names: tuple[str, str] = ("rna", "protein")) -> Paired:
    """The genes and samples that both tables (samples x genes) have."""
    whole = as_matrix(first, names[0])
    left, right, only_left, only_right = join_samples(whole, as_matrix(second, names[1]))
    if len(only_left) or len(only_right):
        warnings.warn(
            f"{len(only_left) + len(only_right)} sample(s) are in only one of {left.source} and "
            f"{right.source}, and were left out: {examples([*only_left, *only_right], most=20)}",
            stacklevel=3,
        )
    columns, partners = shared_genes(left, right)
    genes, samples = np.arange(len(columns)), np.arange(len(left.samples))
    if left.labelled:
        require_unique(left.samples, "sample", left.source)
        genes, samples = name_order(left.features[columns]), name_order(left.samples)
    xp = namespace(left.values, right.values)
    x, y = (
        move(move(table.values.T, xp).take(xp.asarray(places[genes]), axis=0), xp).take(
            xp.asarray(samples), axis=1
        )
        for table, places in ((left, columns), (right, partners))
    )
    names_of = left.features[columns[genes]], left.samples[samples], whole.samples
    return Paired(x, y, *names_of, np.argsort(genes), left.labelled)


def shared_genes(left: Matrix, right: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Where the genes that both have stand in each. Bare arrays go by position."""
    if not (left.labelled and right.labelled) or left.features.equals(right.features):
        if len(left.features) != len(right.features):
            raise InputError(
                f"{left.source} has {len(left.features)} genes and {right.source} has "
                f"{len(right.features)}. Without names on both, the numbers must be equal."
            )
        places = np.arange(len(left.features))
    else:
        places = positions(left.features, right.features)
    if not (places >= 0).any():
        raise InputError(
            f"{left.source} and {right.source} share no gene. The first has "
            f"{examples(left.features)}; the second has {examples(right.features)}. "
            "Give both the same kind of identifier."
        )
    return np.flatnonzero(places >= 0), places[places >= 0]


def residuals(values: Array, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's least-squares residuals over its own samples, and the rank that they cost.

    `design` is samples x columns, and spans the intercept.
    """
    values = to_host(values)
    known = ~np.isnan(values)
    left, rank = np.full(values.shape, np.nan), np.zeros(len(values), int)
    pattern = np.unique(np.packbits(known, axis=1), axis=0, return_inverse=True)[1].ravel()
    lengths = np.linalg.norm(design, axis=0)
    design = design / np.where(lengths > 0, lengths, 1)
    for genes in np.split(np.argsort(pattern, kind="stable"), np.bincount(pattern).cumsum()[:-1]):
        samples = np.flatnonzero(known[genes[0]])
        if len(samples):
            basis, sizes, _ = np.linalg.svd(design[samples], full_matrices=False)
            basis = basis[:, sizes > EXPLAINED * sizes[0]]
            block = values[np.ix_(genes, samples)]
            block = block - block[:, :1]
            # einsum, unlike BLAS, gives a gene the same bits whichever others are there.
            rest = block - np.einsum("gk,sk->gs", np.einsum("gs,sk->gk", block, basis), basis)
            spread = abs(block).max(axis=1, keepdims=True)
            rest[abs(rest) <= EXPLAINED * spread] = 0
            left[np.ix_(genes, samples)], rank[genes] = rest, basis.shape[1]
    return left, rank
