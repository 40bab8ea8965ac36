"""Spearman correlations between genes, in blocks: genes x genes is never held."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from gpuomics import engine
from gpuomics.backend import Backend

TILE = 256
"""Genes per product. It is fixed, since BLAS rounds by a product's shape."""


def unit_ranks(values: np.ndarray) -> np.ndarray:
    """Genes x samples as rows whose inner products are Spearman's rho. No row may be constant."""
    ranks = np.empty(values.shape)
    for start in range(0, len(values), TILE):
        block = rankdata(values[start : start + TILE], axis=1) - (values.shape[1] + 1) / 2
        ranks[start : start + TILE] = block / np.sqrt((block**2).sum(axis=1, keepdims=True))
    return ranks


def correlation_spread(ranks: np.ndarray, backend: str | None, n_jobs: int | None) -> np.ndarray:
    """The standard deviation (n - 1) of each gene's correlations with all genes."""
    genes, samples = ranks.shape
    side = min(genes, samples)
    job = _job("blocks of genes", ranks, ranks, _spread_basis, _spread, side * samples, side, 1)
    return np.asarray(engine.run(job, backend, n_jobs)["values"].ravel()[:genes])


def correlations(
    ranks: np.ndarray, panel: np.ndarray, backend: str | None, n_jobs: int | None
) -> np.ndarray:
    """Genes x the genes at the positions `panel`."""
    job = _job("blocks of correlations", ranks, ranks[panel], _panel, _rho, 0, *[len(panel)] * 2)
    return np.asarray(engine.run(job, backend, n_jobs)["values"].reshape(-1, len(panel)))[
        : len(ranks)
    ]


def _job(
    name: str,
    ranks: np.ndarray,
    against: np.ndarray,
    prepare: Any,
    per_tile: Any,
    prepared_values: int,
    product_columns: int,
    result_columns: int,
) -> engine.Job:
    def tiles(start: int, stop: int) -> engine.Arrays:
        rows = ranks[start * TILE : stop * TILE]
        padded = np.pad(rows, ((0, -len(rows) % TILE), (0, 0)))
        return {"tiles": padded.reshape(-1, TILE, ranks.shape[1])}

    return engine.Job(
        name=name,
        count=-(-len(ranks) // TILE),
        shared={"against": against},
        prepare=prepare,
        inputs=tiles,
        compute=per_tile,
        options=None,
        prepared_bytes=8 * (prepared_values + bool(prepared_values) * against.size),
        working_bytes=8 * TILE * (ranks.shape[1] + 3 * product_columns),
        result_bytes=8 * TILE * result_columns,
    )


def _spread_basis(backend: Backend, shared: engine.Arrays) -> Any:
    """R, such that |Rz| is the spread of z's correlations. It has at most samples rows."""
    ranks = shared["against"]
    centred = (ranks - ranks.mean(axis=0)) / (len(ranks) - 1) ** 0.5
    return backend.xp.linalg.qr(centred, mode="r")


def _spread(backend: Backend, basis: Any, inputs: engine.Arrays, _: None) -> engine.Arrays:
    xp = backend.xp
    squares = [((inputs["tiles"][k] @ basis.T) ** 2).sum(axis=1) for k in _each(inputs)]
    return {"values": xp.sqrt(xp.stack(squares))}


def _panel(backend: Backend, shared: engine.Arrays) -> Any:
    return shared["against"]


def _rho(backend: Backend, panel: Any, inputs: engine.Arrays, _: None) -> engine.Arrays:
    products = backend.xp.stack([inputs["tiles"][k] @ panel.T for k in _each(inputs)])
    return {"values": products.clip(-1, 1)}


def _each(inputs: engine.Arrays) -> range:
    return range(len(inputs["tiles"]))
