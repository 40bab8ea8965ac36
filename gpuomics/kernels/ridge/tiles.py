"""Matrix products for many proteins at once, which round as if each protein were alone."""

from types import ModuleType

import numpy as np

from gpuomics.backend import Array

TILE = 16


def product(xp: ModuleType, rows: Array, matrix: Array, places: np.ndarray) -> Array:
    """`rows @ matrix`, where `rows` is proteins x ... x n and `places` numbers the proteins.

    A product per protein would read all of `matrix` each time, and one for the whole batch would
    round by the batch's shape. So each protein has a fixed slot in tiles of a fixed shape.
    """
    slot = places % TILE
    tile = (slot[:, None] == np.arange(TILE)).cumsum(axis=0)[np.arange(len(slot)), slot] - 1
    count, at = int(tile.max(initial=-1)) + 1, xp.asarray(tile * TILE + slot)
    tiles = xp.zeros((count * TILE, *rows.shape[1:]))
    tiles[at] = rows
    products = tiles.reshape(count, -1, rows.shape[-1]) @ matrix
    return products.reshape(*tiles.shape[:-1], matrix.shape[1])[at]
