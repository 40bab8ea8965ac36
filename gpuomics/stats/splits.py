"""Folds and test sets, drawn by seed and name."""

from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.names import as_text, name_keys


def assign_folds(
    samples: pd.Index, n_folds: int, seed: int, groups: Any = None, classes: Any = None
) -> np.ndarray:
    """Each sample's fold. `groups` and `classes` have a value per sample.

    A group stays in one fold. Given that, each class is spread as evenly as it can be, and then
    the folds are as even as they can be.
    """
    membership, counts, order = _units(samples, seed, "fold", groups, classes)
    if not 2 <= n_folds <= len(counts):
        units = "samples" if len(counts) == len(samples) else "groups"
        advice = " If the samples are independent, give --group none." * (units == "groups")
        raise InputError(f"Cannot make {n_folds} fold(s) of {len(counts)} {units}.{advice}")
    fold_of_unit, filled = np.empty(len(counts), int), np.zeros((n_folds, counts.shape[1]), int)
    for unit in order[np.lexsort((counts.argmax(axis=1)[order], -counts.sum(axis=1)[order]))]:
        fold = fold_of_unit[unit] = np.lexsort((filled.sum(axis=1), filled @ counts[unit]))[0]
        filled[fold] += counts[unit]
    return np.asarray(fold_of_unit[membership])


def held_out(
    samples: pd.Index,
    share: float,
    seed: int,
    groups: Any = None,
    classes: Any = None,
    draw: int = 0,
) -> np.ndarray:
    """Which samples are in test set number `draw`: about `share` of each class, in whole groups.

    Every class keeps a training sample.
    """
    membership, counts, order = _units(samples, seed, f"test set {draw}", groups, classes)
    sizes = counts.sum(axis=0)
    wanted, taken = np.maximum(1, np.round(share * sizes)), np.zeros_like(sizes)
    chosen = np.zeros(len(counts), bool)
    for unit in order:
        with_it = taken + counts[unit]
        if abs(with_it - wanted).sum() <= abs(taken - wanted).sum() and (with_it < sizes).all():
            chosen[unit], taken = True, with_it
    return np.asarray(chosen[membership])


def _units(
    samples: pd.Index, seed: int, purpose: str, groups: Any, classes: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's unit, each unit's count of each class, and the units in a random order."""
    membership, names = pd.factorize(as_text(samples if groups is None else groups))
    codes = np.unique(np.zeros(len(samples)) if classes is None else classes, return_inverse=True)[
        1
    ]
    counts = np.zeros((len(names), codes.max() + 1), int)
    np.add.at(counts, (membership, codes), 1)
    return membership, counts, np.argsort(name_keys(names, seed, purpose), kind="stable")
