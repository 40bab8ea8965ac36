"""Z-scores depend on a cohort's mix of classes: detect another mix, and correct for one."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import chdtr, chdtrc

from gpuomics.errors import InputError
from gpuomics.tables.names import as_text, examples
from gpuomics.tables.scale import Scale

LARGEST_SHIFT = 1 / 3
"""The share of samples that would have to change class, beyond which z-scores mislead."""
LEAST_SPREAD = 2 / 3
"""Of a class's signature, relative to training. Another platform alone has left about 0.8."""
SMALLEST_CHECKED = 0.1  # a rarer class hardly moves a z-score
FARTHEST_MEANS = 1.0  # in training deviations, beyond which two cohorts share no scale
MARKERS_PER_CLASS = 4
MOST_INDEPENDENT = 12  # markers are correlated, so even hundreds vary like this many


class ClassProfiles(NamedTuple):
    """The training classes, in the markers' z-scores.

    A class's signature is a sample's projection on that class's mean.
    """

    shares: np.ndarray
    means: np.ndarray  # classes x markers
    squares: np.ndarray  # likewise, of the squared z-scores
    signature_means: np.ndarray  # classes x signatures
    signature_squares: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, codes: np.ndarray) -> Self:
        """From training z-scores, in which NaN is missing."""
        members = np.eye(codes.max() + 1)[codes].T

        def by_class(values: np.ndarray) -> np.ndarray:
            counts = np.maximum(members @ ~np.isnan(values), 1)
            return np.asarray(members @ np.nan_to_num(values) / counts)

        means = by_class(scores)
        signatures = _signatures(scores, means)
        moments = by_class(scores**2), by_class(signatures), by_class(signatures**2)
        return cls(members.mean(axis=1), means, *moments)

    def rescale(self, scores: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """A cohort's own z-scores, given the mean and spread that training would have at `mix`."""
        return np.asarray(mix @ self.means + scores * _deviation(mix, self.means, self.squares))

    def estimate(self, training: Scale, cohort: Scale) -> np.ndarray | None:
        """The mix that best explains the markers' means; None if they are on another scale.

        A cohort that was centred on itself has lost this information.
        """
        known = ~np.isnan(cohort.mean) & (training.deviation > 0)
        if known.sum() < MARKERS_PER_CLASS * len(self.shares):
            return None
        unit = 1 / training.deviation[known]
        columns = np.vstack([(cohort.mean - training.mean)[known] * unit, self.means[:, known]])
        columns -= np.outer(columns @ unit / (unit @ unit), unit)  # an offset of all values
        heavy = 1e3 * np.sqrt(len(unit))  # makes the shares sum to one
        equations = np.vstack([columns.T, np.full(len(columns), heavy)])
        mix, residual = nnls(equations[:, 1:], equations[:, 0])
        return mix / mix.sum() if residual <= FARTHEST_MEANS * np.sqrt(len(unit)) else None

    def sampling_tails(self, scores: np.ndarray, n_training: int) -> tuple[float, float]:
        """The chances that samples of the training cohort have means as near, and as far, as these.

        `scores` are on the training scale. What another mix of classes explains is set aside.
        """
        counts = (~np.isnan(scores)).sum(axis=0)
        known = counts > 0
        within = np.maximum(self.shares @ (self.squares - self.means**2), 0)[known]
        error = np.sqrt(within * (1 / counts[known] + 1 / n_training))
        means, varies = np.nansum(scores, axis=0)[known] / counts[known], error > 1e-9
        free = int(varies.sum()) - len(self.shares) + 1
        if free < 1:
            return 1.0, 1.0
        classes = self.means[:, known][:, varies].T / error[varies, None]
        gaps = means[varies] / error[varies]
        gaps -= classes @ np.linalg.lstsq(classes, gaps)[0]
        degrees = min(free, MOST_INDEPENDENT)
        statistic = degrees * float(gaps @ gaps) / free
        return float(chdtr(degrees, statistic)), float(chdtrc(degrees, statistic))

    def spread(self, scores: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """How much each signature varies in `scores`, over what `mix` predicts; NaN if unchecked.

        Z-scoring restores each marker's variance but not their correlations, so the signature of
        a class that is absent, or alone, varies too little.
        """
        expected = _deviation(mix, self.signature_means, self.signature_squares)
        checked = (mix >= SMALLEST_CHECKED) & (expected > 0)
        found = _signatures(scores, self.means).std(axis=0)
        return np.asarray(found / np.where(checked, expected, np.nan))


def far_apart(mix: np.ndarray, other: np.ndarray) -> bool:
    """Whether z-scores under one mix mislead under the other."""
    return bool(abs(mix - other).sum() / 2 > LARGEST_SHIFT)


def shares_of(mix: Any, classes: np.ndarray) -> np.ndarray:
    """A mapping, or text such as "LumA=3,LumB=2", as a share per class."""
    names = as_text(classes)
    try:
        if not isinstance(mix, Mapping):
            mix = dict(part.rsplit("=", 1) for part in mix.split(","))
        given = {str(name).strip(): float(value) for name, value in mix.items()}
    except (AttributeError, TypeError, ValueError):
        given = {}
    shares = np.array([given.get(name, 0.0) for name in names])
    if given.keys() - set(names) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise InputError(
            f'The mix must be "estimate", "training", or shares such as "{names[0]}=0.7,'
            f'{names[1]}=0.3", not {mix!r}. The classes are {examples(names, 20)}.'
        )
    return np.asarray(shares / shares.sum())


def describe_mix(mix: np.ndarray, classes: np.ndarray) -> str:
    """In the form that `shares_of` reads."""
    return ",".join(f"{name}={share:.2f}" for name, share in zip(classes, mix, strict=True))


def _signatures(scores: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return the slope of each sample's z-scores on each class's mean profile.

    Only the markers that a sample has are used, so missing values do not shrink its slopes.
    """
    lengths = ~np.isnan(scores) @ (means**2).T
    return np.asarray(np.nan_to_num(scores) @ means.T / np.where(lengths > 0, lengths, 1))


def _deviation(mix: np.ndarray, means: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.maximum(mix @ squares - (mix @ means) ** 2, 0)))
