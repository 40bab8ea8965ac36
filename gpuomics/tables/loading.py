"""Evening out the amount of each sample that was loaded, in log2 intensities."""

import numpy as np

LEVEL = 24.0
"""Each sample's median is brought to this. It is fixed, so that no sample affects another."""
LEAST_FEATURES = 30
"""The median of fewer features follows their biology rather than the loading."""


def medians(values: np.ndarray) -> np.ndarray:
    """Each row's median without its NaN, or NaN if it has nothing else."""
    ordered = np.sort(values, axis=1)  # NaN goes last
    count, rows = np.count_nonzero(~np.isnan(values), axis=1), np.arange(len(values))
    return np.asarray((ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2)


def own_loading(logs: np.ndarray) -> np.ndarray:
    """Each sample's loading, from its own median alone."""
    return np.asarray(medians(logs) - LEVEL)


def loading_against(logs: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Each sample's median distance from the features' `typical` values."""
    return np.asarray(np.nan_to_num(medians(logs - typical)))


def joint_loading(logs: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Each sample's loading, by comparison with the `used` samples.

    A lightly loaded sample loses its faintest features, which raises its own median. Comparing
    like with like, on the features that are most often measured, avoids that bias.
    """
    centred = (logs - own_loading(logs)[:, None])[used]
    count = np.count_nonzero(~np.isnan(centred), axis=0)
    common = count >= np.median(count)
    return loading_against(logs[:, common], medians(centred[:, common].T))
