"""Solve, for each protein, the block of a shared matrix that belongs to some of the samples.

The blocks are symmetric and positive definite, so Gaussian elimination needs no pivoting and only
the upper triangle. That is stored in panels of `PANEL` columns, each from the first row down to
its own diagonal. One launch takes all proteins, whatever their blocks' sizes.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array, member, team_item, team_sync
from gpuomics.kernels.team.together import own_part, own_tiles, team_sum
from gpuomics.tables.arrays import to_host

PANEL = 32


class Blocks(NamedTuple):
    """Each protein's block, after elimination."""

    samples: Array  # proteins x samples, of which those in the block come first
    sizes: Array
    starts: Array  # where each protein's rows begin in `panels`
    panels: Array  # rows x PANEL
    inverse_pivots: Array  # proteins x the largest size


def eliminate(backend: Backend, matrices: Array, chosen: Array, inside: Array) -> Blocks:
    """Protein p's block is that of `matrices[chosen[p]]` for the samples `inside[p]`."""
    xp, sizes = backend.xp, inside.sum(axis=1)
    known_sizes = to_host(sizes)
    full_panels = np.maximum(known_sizes - 1, 0) // PANEL
    rows = PANEL * full_panels * (full_panels + 1) // 2 + known_sizes
    blocks = Blocks(
        samples=xp.ascontiguousarray(xp.argsort(~inside, axis=1, kind="stable")),
        sizes=sizes,
        starts=xp.asarray(rows.cumsum() - rows),
        panels=backend.aligned_zeros(int(rows.sum()) * PANEL, np.float64).reshape(-1, PANEL),
        inverse_pivots=xp.empty((len(inside), int(known_sizes.max()))),
    )
    backend.launch(eliminate_block, len(inside), matrices, chosen, blocks, width=PANEL)
    return blocks


def solve_blocks(backend: Backend, blocks: Blocks, sides: Array) -> Array:
    """The solutions for `sides` (proteins x k x samples). They are zero outside each block."""
    xp = backend.xp
    sides, solutions = xp.ascontiguousarray(sides), xp.zeros(sides.shape)
    backend.launch(solve_block, len(sides) * sides.shape[1], blocks, sides, solutions, width=1)
    return solutions


@helper
def _first_row(panel: Any) -> Any:
    """Where a panel begins among its protein's rows."""
    return np.uint64(np.int64(panel) * (np.int64(panel) + 1) * (PANEL // 2))


@helper
def _entry(rows: Any, row: Any, column: Any) -> Any:
    panel, within = np.uint64(column) // np.uint64(PANEL), np.uint64(column) % np.uint64(PANEL)
    return rows[_first_row(panel) + np.uint64(row), within]


@team_item
def eliminate_block(protein: int, matrices: Any, chosen: Any, blocks: Blocks) -> None:
    """Panel by panel, and in each from the top down. A column stays with one member or lane."""
    matrix, size = matrices[np.int64(chosen[protein])], blocks.sizes[protein]
    samples, rows = blocks.samples[protein], blocks.panels[blocks.starts[protein] :]
    inverse_pivots = blocks.inverse_pivots[protein]
    values = local_array(WIDTH, np.float64)
    for first in range(0, size, PANEL):
        panel = rows[_first_row(first // PANEL) :]
        for row in range(min(size, first + PANEL)):
            above, column = rows[_first_row(row // PANEL) :], np.uint64(row % PANEL)
            for left in own_tiles(0, PANEL):
                for lane in range(WIDTH):
                    # Columns past the block's end repeat its last one, and are never read.
                    place = min(first + np.int64(left) + lane, size - 1)
                    values[lane] = matrix[samples[row], samples[place]]
                for earlier in range(np.uint64(row)):
                    share = above[earlier, column] * inverse_pivots[earlier]
                    for lane in range(WIDTH):
                        values[lane] -= share * panel[earlier, left + np.uint64(lane)]
                for lane in range(WIDTH):
                    panel[row, left + np.uint64(lane)] = values[lane]
            if row >= first:  # on the diagonal, the next row reads other members' columns
                team_sync()
                if member() == 0:
                    inverse_pivots[row] = 1 / panel[row, column]
            team_sync()


@team_item
def solve_block(item: int, blocks: Blocks, sides: Any, solutions: Any) -> None:
    """One side of one protein: forward through the eliminated rows, and then back."""
    protein, side = item // sides.shape[1], item % sides.shape[1]
    samples, rows = blocks.samples[protein], blocks.panels[blocks.starts[protein] :]
    size, inverse_pivots = blocks.sizes[protein], blocks.inverse_pivots[protein]
    values = solutions[protein, side]
    for column in own_part(0, size):
        values[samples[column]] = sides[protein, side, samples[column]]
    for row in range(size):
        team_sync()
        share = values[samples[row]] * inverse_pivots[row]
        for column in own_part(row + 1, size):
            values[np.uint64(samples[column])] -= share * _entry(rows, row, column)
    for row in range(size - 1, -1, -1):
        team_sync()
        later = 0.0
        for column in own_part(row + 1, size):
            later += _entry(rows, row, column) * values[np.uint64(samples[column])]
        later = team_sum(later)
        if member() == 0:
            values[samples[row]] = (values[samples[row]] - later) * inverse_pivots[row]
