"""Two layers of the same genes and samples, in an order that does not depend on the input's."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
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
CELLS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Paired:
    """Genes x samples, both sorted by name. Bare arrays keep their order, and are not copied."""

    x: Array
    y: Array
    genes: pd.Index
    samples: pd.Index
    given_samples: pd.Index  # of the first table, for values that come without names
    given_order: np.ndarray  # the rows in the order of the first table's genes
    labelled: bool

    def complete(self) -> "Paired":
        """Return the layers with NaN in both wherever either has one."""
        if not self.has_gaps:
            return self
        xp = namespace(self.x)
        gaps = xp.isnan(self.x) | xp.isnan(self.y)
        return replace(self, x=xp.where(gaps, np.nan, self.x), y=xp.where(gaps, np.nan, self.y))

    @cached_property
    def has_gaps(self) -> bool:
        """Whether either layer has a missing value."""
        xp = namespace(self.x)
        return any(bool(xp.isnan(layer.max())) for layer in (self.x, self.y) if layer.size)

    def take_samples(self, places: np.ndarray) -> "Paired":
        """The samples at `places`."""
        x, y = (v.take(namespace(v).asarray(places), axis=1) for v in (self.x, self.y))
        return replace(self, x=x, y=y, samples=self.samples[places])

    def layers(self) -> list[Matrix]:
        """Each layer as samples x genes."""
        named = (("rna", self.x), ("protein", self.y))
        return [Matrix(v.T, self.samples, self.genes, name, self.labelled) for name, v in named]

    def per_sample(self, values: Any, name: str, allow_nan: bool = False) -> pd.Series:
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
        known = values if allow_nan else values.dropna()
        places = positions(self.samples, known.index)
        if (places < 0).any():
            raise InputError(
                f"{(places < 0).sum()} sample(s) have no value in {name}: "
                f"{examples(self.samples[places < 0])}. Fill it in, or leave those samples out."
            )
        return known.iloc[places].set_axis(self.samples)

    def units(self, groups: Any) -> np.ndarray:
        """Return a code for each sample. The samples of one group share a code."""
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
    if left.labelled or right.labelled:
        x = _arranged(left.values.T, columns[genes], samples, xp)
        y = _arranged(right.values.T, partners[genes], samples, xp)
    else:
        x, y = xp.asarray(left.values).T, xp.asarray(right.values).T
    names_of = left.features[columns[genes]], left.samples[samples], whole.samples
    return Paired(x, y, *names_of, np.argsort(genes), left.labelled)


def _arranged(values: Array, rows: np.ndarray, columns: np.ndarray, xp: ModuleType) -> Array:
    """`values[rows][:, columns]`. The host takes a few rows at a time, which stay in its cache."""
    values, rows, columns = move(values, xp), xp.asarray(rows), xp.asarray(columns)
    if xp is not np:
        return values.take(rows, axis=0).take(columns, axis=1)
    arranged = np.empty((len(rows), len(columns)))
    step = max(1, CELLS_AT_ONCE // max(values.shape[1], 1))
    for start in range(0, len(rows), step):
        some = slice(start, start + step)
        values[rows[some]].take(columns, axis=1, out=arranged[some], mode="wrap")  # unbuffered
    return arranged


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
            # Unlike BLAS, einsum rounds a gene's result the same whichever other genes are present.
            rest = block - np.einsum("gk,sk->gs", np.einsum("gs,sk->gk", block, basis), basis)
            spread = abs(block).max(axis=1, keepdims=True)
            rest[abs(rest) <= EXPLAINED * spread] = 0
            left[np.ix_(genes, samples)], rank[genes] = rest, basis.shape[1]
    return left, rank
