"""Discrete variables as bit planes, and the mutual information between them.

A variable has a plane per state, with a bit per sample, and a last plane of the samples where it
is known. A joint count is then the population count of two planes' intersection.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.backend.items import WIDTH, helper, local_array
from gpuomics.kernels.information.cuts import UNUSED
from gpuomics.kernels.information.samples import BLOCK, Samples, load

WORD = 64


class Planes(NamedTuple):
    """Every feature of every problem."""

    bits: Array  # problems x blocks x planes x words x BLOCK features
    margins: Array  # problems x padded features: the sum of `terms` over its states' sizes
    terms: Array  # n log2(n) in fixed point, whose sums are exact: equal tables tie on any device
    unit: float  # of `terms`
    complete: bool  # no value is missing


def pack(
    backend: Backend, samples: Samples, cuts: Array, missing_is_state: bool
) -> tuple[Planes, Array]:
    """The planes, and whether each feature has more than one state."""
    xp = backend.xp
    problems, places = samples.rows.shape
    ends = xp.full((problems, 1, samples.padded), UNUSED)
    floors = xp.concatenate([xp.full_like(ends, -np.inf), cuts, *[ends] * missing_is_state], axis=1)
    shape = (problems, samples.padded // BLOCK, floors.shape[1] + 1, -(-places // WORD), BLOCK)
    bits = backend.aligned_zeros(math.prod(shape), np.uint64).reshape(shape)
    missing = math.inf if missing_is_state else math.nan
    floors = xp.ascontiguousarray(floors)
    backend.launch(pack_states, ends.size // backend.width, samples, floors, missing, bits)

    counts = np.arange(places + 1)
    terms = counts * np.log2(np.maximum(counts, 1))
    unit = 2.0 ** -min(40, 61 - int(terms[-1]).bit_length())
    terms = xp.asarray(np.rint(terms / unit).astype(np.int64))
    sizes = xp.bitwise_count(bits).sum(axis=3, dtype=np.int32)
    complete = bool((sizes[:, :, -1] == samples.counts[:, None, None]).all())
    margins = terms[sizes[:, :, :-1]].sum(axis=2).reshape(problems, -1)
    varies = (sizes[:, :, :-1].max(axis=2) < sizes[:, :, -1]).reshape(problems, -1)
    return Planes(bits, margins, terms, unit, complete), varies


def pack_states(item: int, samples: Samples, floors: Any, missing: float, bits: Any) -> None:
    """A value is in the last state whose floor it exceeds; NaN exceeds none."""
    states, tiles = floors.shape[1], floors.shape[2] // WIDTH
    problem, first = item // tiles, item % tiles * WIDTH
    planes, offset = bits[problem, first // BLOCK], first % BLOCK
    values, floor = local_array(WIDTH, np.float64), local_array(WIDTH, np.float64)
    above, higher = local_array(WIDTH, np.uint64), local_array(WIDTH, np.uint64)
    for start in range(0, samples.counts[problem], WORD):
        for lane in range(WIDTH):
            higher[lane] = 0
        for state in range(states - 1, -1, -1):
            for lane in range(WIDTH):
                above[lane], floor[lane] = 0, floors[problem, state, np.uint64(first + lane)]
            for place in range(start, min(start + WORD, samples.counts[problem])):
                load(values, samples, problem, place, first)
                bit = np.uint64(1) << np.uint64(place - start)
                for lane in range(WIDTH):
                    value = missing if math.isnan(values[lane]) else values[lane]
                    above[lane] |= bit if value > floor[lane] else np.uint64(0)
            for lane in range(WIDTH):
                planes[state, start // WORD, np.uint64(offset + lane)] = above[lane] ^ higher[lane]
                higher[lane] = above[lane]
        for lane in range(WIDTH):
            planes[states, start // WORD, np.uint64(offset + lane)] = higher[lane]


def class_planes(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Problems x planes x words, on the host, from a class per place; -1 marks unused places."""
    codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % WORD)), constant_values=-1)[:, None]
    members = np.concatenate([codes == np.arange(n_classes)[:, None], codes >= 0], axis=1)
    return np.ascontiguousarray(np.packbits(members, axis=2, bitorder="little")).view("<u8")


def add_information(backend: Backend, planes: Planes, other: Array, summed: Array) -> None:
    """Add to `summed` each feature's mutual information with `other`, problems x planes x words.

    It is taken over the samples where both are known, times their number, in `planes.unit` bits.
    """
    sizes = backend.xp.bitwise_count(other).sum(axis=2, dtype=np.int64)
    backend.launch(sum_cells, summed.size // backend.width, planes, other, sizes, summed)


def sum_cells(item: int, planes: Planes, other: Any, sizes: Any, summed: Any) -> None:
    """n I = the terms of the table's cells and of its total, less those of its margins.

    The table is walked by columns, and the plane of known samples gives the column of margins.
    """
    tiles = summed.shape[1] // WIDTH
    problem, first = item // tiles, item % tiles * WIDTH
    own, theirs, offset = planes.bits[problem, first // BLOCK], other[problem], first % BLOCK
    count, left = local_array(WIDTH, np.uint64), local_array(WIDTH, np.uint64)
    total, known = local_array(WIDTH, np.int64), len(own) - 1
    for lane in range(WIDTH):
        margins = planes.margins[problem, np.uint64(first + lane)]
        total[lane] = planes.terms[sizes[problem, len(theirs) - 1]] - margins
        total[lane] = total[lane] if planes.complete else 0
    for column in range(len(theirs) - 1 if planes.complete else len(theirs)):
        sign = 1 if column < len(theirs) - 1 else -1
        if planes.complete:
            margin = planes.terms[sizes[problem, column]]
            for lane in range(WIDTH):
                left[lane] = sizes[problem, column]
                total[lane] -= margin
        else:
            _count_common(left, own[known], offset, theirs[column])
            for lane in range(WIDTH):
                total[lane] -= sign * planes.terms[left[lane]]
        for row in range(known - 1):
            _count_common(count, own[row], offset, theirs[column])
            for lane in range(WIDTH):
                left[lane] -= count[lane]
                total[lane] += sign * planes.terms[count[lane]]
        for lane in range(WIDTH):  # the last cell holds what is left, so its plane is not read
            total[lane] += sign * planes.terms[left[lane]]
    for lane in range(WIDTH):
        summed[problem, np.uint64(first + lane)] += np.float64(max(total[lane], 0))


@helper
def _count_common(count: Any, own: Any, offset: Any, theirs: Any) -> None:
    for lane in range(WIDTH):
        count[lane] = 0
    for word in range(len(theirs)):
        mask = theirs[word]
        for lane in range(WIDTH):
            count[lane] += count_bits(own[word, np.uint64(offset + lane)] & mask)


@helper
def count_bits(bits: Any) -> Any:
    """LLVM and NVVM both turn this loop into one instruction; NVVM misses the loop-free idiom."""
    count = np.uint64(0)
    while bits != np.uint64(0):
        bits &= bits - np.uint64(1)
        count += np.uint64(1)
    return count
