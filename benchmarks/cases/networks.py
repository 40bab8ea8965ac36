"""Regulatory networks of PBMC3k, beside arboreto and rustscenic."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import gpuomics as go
from benchmarks.harness import Case, Peer, Timing, best_of, real_data

TREES, PEER_TARGETS = 60, 8


class Cells(NamedTuple):
    counts: Any  # AnnData
    regulators: pd.Index
    targets: pd.Index  # the first are well expressed, so that their edges can be compared


def load(n_targets: int | None) -> Cells:
    import anndata

    counts = anndata.read_h5ad(real_data("pbmc3k/counts.h5ad"))
    listed = real_data("pbmc3k/regulators.txt").read_text().split()
    genes = counts.var_names[np.random.default_rng(0).permutation(counts.n_vars)]
    common = pd.Series(np.ravel((counts.X > 0).mean(axis=0)), counts.var_names)[genes] > 0.3
    first = genes[common.to_numpy() & ~genes.isin(listed)][:PEER_TARGETS]
    targets = first.append(genes.drop(first))[:n_targets]
    return Cells(counts, counts.var_names.intersection(listed), targets)


def our_trees(cells: Cells) -> Timing:
    x, y = (cells.counts[:, names].to_memory() for names in (cells.regulators, cells.targets))
    model = go.PerGeneBoosting(TREES, patience=None, exclude_own=True, n_jobs=1)
    other = model.set_params(random_state=1).fit(x, y[:, :PEER_TARGETS]).feature_importances_
    seconds, _ = best_of(1, lambda: model.set_params(random_state=0).fit(x, y))
    return Timing(seconds / y.n_vars / TREES, (model.feature_importances_[:PEER_TARGETS], other))


def arboreto_weights(
    kind: str, x: pd.DataFrame, y: pd.DataFrame, seed: int, **changes: Any
) -> pd.DataFrame:
    """Targets x regulators, each row summing to 1, without an early stop."""
    from arboreto import core

    settings = {"GBM": core.SGBM_KWARGS, "RF": core.RF_KWARGS, "ET": core.ET_KWARGS}[kind] | changes
    arguments = kind, settings, x.to_numpy(), list(x.columns)
    links = pd.concat(
        core.infer_partial_network(
            *arguments, name, values.to_numpy(), early_stop_window_length=10**6, seed=seed + number
        )
        for number, (name, values) in enumerate(y.items())
    )
    weights = links.pivot(index="target", columns="TF", values="importance")
    weights = weights.reindex(index=y.columns, columns=x.columns).fillna(0)
    return weights.div(weights.sum(axis=1), axis=0)


def arboreto_trees(cells: Cells) -> Timing:
    x = cells.counts[:, cells.regulators].to_df()
    y = cells.counts[:, cells.targets[:PEER_TARGETS]].to_df()
    arboreto_weights("GBM", x, y.iloc[:, :1], 0, n_estimators=1)
    seconds, weights = best_of(1, lambda: arboreto_weights("GBM", x, y, 0, n_estimators=TREES))
    return Timing(seconds / PEER_TARGETS / TREES, weights)


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> float:
    """The correlation of two networks' weights."""
    second = second.reindex(index=first.index, columns=first.columns).fillna(0)
    return float(np.corrcoef(first.to_numpy().ravel(), second.to_numpy().ravel())[0, 1])


def as_close_as_another_seed(ours: Any, theirs: pd.DataFrame) -> tuple[bool, str]:
    found, usual = agreement(ours[0], theirs), agreement(*ours)
    return found > usual - 0.05, f"weights correlate {found:.3f}; two of our seeds, {usual:.3f}"


def leaders(edges: pd.DataFrame, targets: pd.Index) -> set[tuple[str, str]]:
    """The five strongest regulators of each target."""
    edges = edges[edges["target"].isin(targets)].sort_values("importance", ascending=False)
    return set(edges.groupby("target").head(5)[["TF", "target"]].itertuples(False, None))


def our_network(cells: Cells) -> Timing:
    infer = partial(go.network, cells.counts, cells.regulators, jobs=1, quiet=True)
    infer(targets=cells.targets[:PEER_TARGETS])
    seconds, result = best_of(1, infer)
    edges = result.tables["edges"].reset_index()
    return Timing(seconds / len(cells.targets), leaders(edges, cells.targets[:PEER_TARGETS]))


def rustscenic_network(cells: Cells) -> Timing:
    """It explains every gene that it is given, so it gets the regulators and a few more."""
    from rustscenic import grn

    table = cells.counts.to_df()
    genes = cells.regulators.append(cells.targets[:PEER_TARGETS])
    logs = np.log2(1 + table[genes].div(table.sum(axis=1), axis=0) * 1e4)
    with warnings.catch_warnings(action="ignore"):
        seconds, edges = best_of(1, lambda: grn.infer(logs, cells.regulators, verbose=False))
    return Timing(seconds / len(genes), leaders(edges, cells.targets[:PEER_TARGETS]))


def share_leaders(ours: set[Any], theirs: set[Any]) -> tuple[bool, str]:
    shared = len(ours & theirs) / len(ours)
    return shared > 0.3, f"{shared:.0%} of each target's five strongest regulators are shared"


CASES = [
    Case(
        "network: boosted trees, per tree, PBMC3k x 1,231 regulators",
        partial(load, 512),
        our_trees,
        (Peer("arboreto", arboreto_trees, 60, 200),),
        as_close_as_another_seed,
    ),
    Case(
        "network: all of PBMC3k with defaults, per target",
        partial(load, None),
        our_network,
        (Peer("rustscenic", rustscenic_network, 8, 25),),
        share_leaders,
    ),
]
CASES.append(
    Case(
        "network: all of PBMC3k with defaults",
        partial(load, None),
        our_network,
        (),
        share_leaders,
        backend="cupy",
        goal_seconds=5,
        models=13_714,
    )
)
