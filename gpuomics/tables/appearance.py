"""What a table's values look like: logarithms, counts, intensities and so on.

Every analysis, estimator and statistic recognises scales with these rules, and no others.
"""

from typing import NamedTuple

import numpy as np

from gpuomics.tables.arrays import to_host
from gpuomics.tables.loading import medians
from gpuomics.tables.matrix import Matrix

HIGHEST_LOG = 100
HIGHEST_USUAL_LOG = 50  # log2 of the largest intensities is about 40
HIGHEST_LOG_OF_COUNT = 30
HIGHEST_STATE = 5  # whole numbers up to this are genotypes or scores
NEAR_ZERO = 10
LEAST_RAW_SHARE = 0.01
LEAST_WHOLE_SHARE = 0.25  # Salmon and RSEM give a whole count to a gene with only unique reads
HIGHEST_TYPICAL_COUNT = 10**4
LEAST_VALUES = 50  # fewer say little about the shape of their distribution
UNEVEN_DEPTH = 1.4
LEAST_DEPTH = 1.05  # smaller differences in depth are left alone


class Appearance(NamedTuple):
    """One way in which values can look."""

    description: str
    scales: tuple[str, ...]  # that such values can be on, the likeliest first
    certain: bool = True  # if not, the user must say which


APPEARANCES = {
    "log": Appearance("logarithms", ("log",)),
    "counts": Appearance("raw counts", ("counts",)),
    "estimated counts": Appearance("estimated counts", ("counts", "linear", "intensities")),
    "linear": Appearance("linear values such as TPM", ("linear",)),
    "intensities": Appearance("raw intensities", ("intensities",)),
    "ratios": Appearance("linear ratios", ("ratios", "intensities")),
    "small counts": Appearance("small whole numbers", ("counts", "log"), False),
    "near one": Appearance("positive values around 1", ("ratios", "log"), False),
    "small linear": Appearance("values that are unusual for logarithms", ("linear", "log"), False),
    "unclear": Appearance("neither logarithms nor raw values throughout", (), False),
}


def appearance_of(matrix: Matrix, raw_scale: str | None = None) -> str:
    """Judge what the values look like, and return that key of `APPEARANCES`.

    `raw_scale` is the scale that the file's format holds before any transformation, if that is
    known.
    """
    values = to_host(matrix.values)
    lowest, highest = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    if raw_scale == "ratios":  # their logarithms would lie on both sides of zero
        return "log" if lowest < 0 else "ratios"
    if highest > HIGHEST_LOG and _mixes_scales(values):
        return "unclear"
    if lowest < 0:
        if max(highest, -lowest) <= HIGHEST_LOG:
            return "log"
        far = np.count_nonzero(abs(values) > HIGHEST_LOG)  # z-scores have a few such outliers
        many = far >= LEAST_RAW_SHARE * np.count_nonzero(values > 0)
        return "log" if not many and (values % 1 > 0).any() else "unclear"
    positive = values[values > 0]
    if highest > HIGHEST_LOG:
        return _of_large(positive, raw_scale)
    if raw_scale == "counts" and _share(positive == np.floor(positive)) == 1:
        return "counts"
    if len(positive) < LEAST_VALUES:
        return "log"
    sparse = 2 * len(positive) < int(np.count_nonzero(values >= 0))
    return _of_small(positive, highest, sparse)


def _mixes_scales(values: np.ndarray) -> bool:
    """Whether some samples hold raw values and others logarithms."""
    if values.shape[1] < LEAST_VALUES:
        return False
    raw = 2 * (values > HIGHEST_LOG).sum(axis=1) > (values > 0).sum(axis=1)
    small = values[np.fmax.reduce(values, axis=1) < HIGHEST_USUAL_LOG]
    # A failed library has small values too, but they are mostly whole, or zero.
    return bool(raw.any() and (2 * (small % 1 > 0).sum(axis=1) > values.shape[1]).any())


def _of_large(positive: np.ndarray, raw_scale: str | None) -> str:
    """Judge values that are not negative, and of which some are too high for logarithms."""
    whole = _share(positive == np.floor(positive))
    if raw_scale == "intensities" or _share(positive > HIGHEST_TYPICAL_COUNT) > 0.5:
        return "counts" if raw_scale == "counts" and whole == 1 else "intensities"
    if whole == 1:
        return "counts"
    enough = len(positive) >= LEAST_VALUES and whole >= LEAST_WHOLE_SHARE
    if enough and _are_mostly_counted(positive, LEAST_WHOLE_SHARE / 2):
        return "estimated counts"
    if _are_near_one(positive):
        return "near one"
    if _share(positive > HIGHEST_LOG) < LEAST_RAW_SHARE:
        return "unclear"
    # Counts and TPM reach down to zero. A mass spectrometer's values stop far above it.
    return "intensities" if _share(positive <= NEAR_ZERO) < LEAST_RAW_SHARE else "linear"


def _of_small(positive: np.ndarray, highest: float, sparse: bool) -> str:
    """Judge values that lie between 0 and `HIGHEST_LOG`.

    Values around 1 suggest ratios, but not in a `sparse` table: logarithms of sparse counts lie
    there too.
    """
    if highest > HIGHEST_STATE and _are_mostly_counted(positive, 0.5):
        return "small counts"
    if not sparse and _are_near_one(positive) and _share(positive == np.floor(positive)) < 1:
        return "near one"
    long_tail = highest > HIGHEST_LOG_OF_COUNT and _share(positive < highest / 5) > 0.5
    fractions = _share(positive < 0.01) > 0.5
    return "small linear" if long_tail or fractions or highest > HIGHEST_USUAL_LOG else "log"


def _are_mostly_counted(positive: np.ndarray, least: float) -> bool:
    """Whether at least the share `least` of the values are whole numbers.

    Small values are ignored, because log2(count + 1) is often exactly 1 or 2.
    """
    large = positive[positive > HIGHEST_STATE]
    return _share(large == np.floor(large)) >= least


def _are_near_one(positive: np.ndarray) -> bool:
    """Whether values lie about as far above 1 as below it, and mostly near it, as ratios do."""
    return (
        max(_share(positive < 0.7), _share(positive > 1 / 0.7)) < 0.5
        and max(_share(positive < 1 / 3), _share(positive > 3)) < 0.25
        and _share(positive < 0.1) - _share(positive > 10) < 0.04  # log2(TPM + 1) is often tiny
    )


def has_uneven_depth(matrix: Matrix) -> bool:
    """Whether linear values still depend on each sample's depth, as counts do.

    TPM have equal totals, and normalised counts have equal typical genes. Counts have neither.
    """
    values = to_host(matrix.values)
    values = values[(values > 0).any(axis=1)]
    shared = np.log2(values[:, (values > 0).all(axis=0)])
    if shared.shape[1] < LEAST_VALUES:
        return False
    totals = np.log2(np.nansum(values, axis=1))
    typical = medians(shared - medians(shared.T))
    totals, typical = totals - np.median(totals), typical - np.median(typical)
    agreed = np.median([totals, typical, np.zeros(len(totals))], axis=0)  # the nearer to zero
    depth, rest = np.ptp(np.quantile([agreed, typical - totals], [0.05, 0.95], axis=1), axis=0)
    # A smaller difference is depth too, if dividing by the totals removes most of it.
    return bool(depth > np.log2(UNEVEN_DEPTH) or depth > max(np.log2(LEAST_DEPTH), 3 * rest))


def zeros_mean_missing(matrix: Matrix) -> bool:
    """Whether the zeros of a table of logarithms lie far below all its other values."""
    values = to_host(matrix.values)
    zeros = np.count_nonzero(values == 0)
    if not zeros:
        return False
    others = values[abs(values) > 0]
    if _share(others > HIGHEST_STATE) <= 0.5:
        return False
    typical = np.median(others)
    if zeros > len(others) and typical < HIGHEST_LOG_OF_COUNT / 2:
        return False  # single cells, in which one read is already hundreds per million
    near = np.count_nonzero(abs(others) < typical / 3)
    return bool(10 * near < zeros and 500 * near < len(others))


def _share(flags: np.ndarray) -> float:
    return np.count_nonzero(flags) / max(1, flags.size)
