"""Matrix products for many proteins at once, which round as if each protein were alone."""

from types import ModuleType
from typing import Any

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import team_item
from gpuomics.kernels.team.together import own_part

CPU_TILE, GPU_TILE = 16, 256
"""Proteins in one call to BLAS. A GPU needs more of them to be worth the call."""


def product(xp: ModuleType, rows: Array, matrix: Array, places: np.ndarray) -> Array:
    """`rows @ matrix`, where `rows` is proteins x ... x n and `places` numbers the proteins.

    A product per protein would read all of `matrix` each time, and one for the whole batch would
    round by the batch's shape. So each protein has a fixed slot in tiles of a fixed shape. Each
    tile gets a call of its own, as cuBLAS picks its method for a stack by the stack's height.
    """
    size = CPU_TILE if xp is np else GPU_TILE
    slot = places % size
    by_slot = np.argsort(slot, kind="stable")
    tile = np.empty_like(slot)  # the first protein of each slot goes to tile 0, and so on
    tile[by_slot] = np.arange(len(slot)) - np.searchsorted(slot[by_slot], slot[by_slot])
    count, at = int(tile.max(initial=-1)) + 1, xp.asarray(tile * size + slot)
    slots = xp.zeros((count * size, *rows.shape[1:]))
    slots[at] = rows
    tiles = slots.reshape(count, -1, rows.shape[-1])
    products = xp.empty((count, tiles.shape[1], matrix.shape[1]))
    for index in range(count):
        xp.dot(tiles[index], matrix, out=products[index])
    return products.reshape(*slots.shape[:-1], matrix.shape[1])[at]


def weighted_rows(backend: Backend, weights: Array, table: Array, places: Array) -> Array:
    """`weights @ table[places]`, as proteins x sums x columns, without gathering those rows.

    `places` is proteins x rows. `weights` is proteins x sums x rows, or has one entry for all
    proteins, and any further weights are ignored.
    """
    xp = backend.xp
    sums = xp.zeros((len(places), weights.shape[1], table.shape[1]))
    arrays = map(xp.ascontiguousarray, (weights, table, places))
    backend.launch(add_weighted_rows, len(places) * weights.shape[1], *arrays, sums, width=1)
    return sums


@team_item
def add_weighted_rows(item: int, weights: Any, table: Any, places: Any, sums: Any) -> None:
    """One sum of one protein. Most weights are zero, and cost nothing."""
    protein, which = item // sums.shape[1], item % sums.shape[1]
    own_weights, total = weights[min(protein, len(weights) - 1), which], sums[protein, which]
    for entry in range(np.uint32(places.shape[1])):
        weight = own_weights[entry]
        if weight != 0:
            row = table[places[protein, entry]]
            for column in own_part(0, len(total)):
                total[column] += weight * row[column]
