"""Tests of correlations by Fisher's z over its jackknife error.

That error assumes neither normal values nor equal spreads, and allows for grouped samples. The
constants were set by simulation, so that null p-values are uniform from about 15 samples up.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

JACKKNIFE_EXCESS = {"pearson": 2.0, "spearman": 4.5}
"""With n units, the jackknife overstates z's variance by about this over n."""
PRIOR_UNITS = 3
"""The weight of normal theory's variance. In a few samples the jackknife's can be zero."""
DF_PER_UNIT = 0.7
"""Below one, since products have heavier tails than normal values."""


class Estimate(NamedTuple):
    """Per gene."""

    z: np.ndarray
    variance: np.ndarray
    units: np.ndarray


def correlation_p(estimate: Estimate, kept: np.ndarray) -> np.ndarray:
    """Against zero. `kept` is the share of the degrees of freedom that covariates leave."""
    variance, weight = _moderated(estimate)
    return _p(estimate.z, variance, weight, kept)


def difference_p(first: Estimate, second: Estimate, both: Estimate, kept: np.ndarray) -> np.ndarray:
    """Welch's test. `both` is the difference, whose variance reveals any pairing of the classes."""
    (one, one_weight), (other, other_weight) = _moderated(first), _moderated(second)
    pairing = both.variance - first.variance - second.variance
    variance = one + other + pairing * (1 - PRIOR_UNITS / np.minimum(one_weight, other_weight))
    welch = (one + other) ** 2 / (one**2 / one_weight + other**2 / other_weight)
    return _p(both.z, variance, np.minimum(welch, both.units - 1 + 2 * PRIOR_UNITS), kept)


def _moderated(estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    own, theory = np.maximum(estimate.units - 1, 1), 1 / np.maximum(estimate.units - 3, 1)
    weight = own + PRIOR_UNITS
    return (own * estimate.variance + PRIOR_UNITS * theory) / weight, weight


def _p(z: np.ndarray, variance: np.ndarray, weight: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.asarray(2 * stdtr(DF_PER_UNIT * weight * kept, -abs(z) / np.sqrt(variance / kept)))
