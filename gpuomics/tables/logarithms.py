"""Whether a matrix holds logarithms, and how to take them if it does not."""

from dataclasses import replace

import numpy as np

from gpuomics.tables.arrays import to_host
from gpuomics.tables.matrix import Matrix, refuse_cells

TRANSFORMS = {
    "log": "used as given",
    "counts": "transformed to log2(counts per million + 1)",
    "linear": "transformed to log2(x + 1)",
    "intensities": "transformed to log2(x), with zeros as missing",
}
"""Each looks at one sample at a time, so nothing passes from a test sample to a training one."""

HIGHEST_LOG = 100
NEAR_ZERO = 10
LEAST_RAW_SHARE = 0.01
HIGHEST_TYPICAL_COUNT = 10**4


def scale_of(matrix: Matrix, raw_scale: str | None = None) -> str:
    """A key of `TRANSFORMS`, or "unclear". `raw_scale` is what the file's format holds."""
    values = to_host(matrix.values)
    high, negative = np.count_nonzero(values > HIGHEST_LOG), bool((values < 0).any())
    if raw_scale == "ratios":  # their logarithms would lie on both sides of zero
        return "log" if negative else "intensities"
    if not high and (negative or raw_scale != "counts"):
        return "log"
    positive = values[values > 0]
    many = high >= LEAST_RAW_SHARE * len(positive)
    if negative:
        return "unclear" if many else "log"  # z-scores have such outliers
    whole = bool((positive == np.floor(positive)).all())
    if raw_scale and (whole or raw_scale != "counts"):
        return raw_scale
    # Counts and TPM reach down to zero. A mass spectrometer's values stop far above it.
    has_floor = np.count_nonzero(positive <= NEAR_ZERO) < LEAST_RAW_SHARE * len(positive)
    if (many and has_floor and not whole) or np.median(positive) > HIGHEST_TYPICAL_COUNT:
        return "intensities"
    return "counts" if whole else "linear" if many else "unclear"


def take_logarithms(matrix: Matrix, scale: str) -> Matrix:
    """`matrix`, which is on `scale`, in log2 units."""
    if scale == "log":
        return matrix
    values = to_host(matrix.values)
    fix = f"It cannot hold {scale} values; if they are logarithms, use --per-file FILE scale=log."
    refuse_cells(matrix, values < 0, "negative", fix)
    if scale == "intensities":
        logs = np.where(values > 0, values, np.nan)
    elif scale == "counts":
        totals = np.array([np.nansum(np.sort(sample)) for sample in values])
        logs = values * (1e6 / np.where(totals > 0, totals, np.nan))[:, None] + 1
    else:
        logs = values + 1
    return replace(matrix, values=np.log2(logs, out=logs))
