"""False discovery rates."""

import numpy as np


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """The q-value of each p-value. NaN stays NaN, and does not count as a test.

    SciPy's is in `scipy.stats`, whose import takes longer than a small analysis.
    """
    q, count = np.full(len(p), np.nan), int((~np.isnan(p)).sum())
    falling = np.argsort(p)[:count][::-1]
    q[falling] = np.minimum.accumulate(p[falling] * (count / np.arange(count, 0, -1)))
    return q
