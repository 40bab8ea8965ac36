"""DEqMS's curve for the few distinct peptide counts of a label-free study."""

import numpy as np
import pytest

from gpuomics.errors import InputError
from gpuomics.stats.variance_prior import count_prior


def prior_for(counts):
    variance = np.exp(np.sin(np.arange(1, 21)) - np.log2(counts))
    return count_prior(variance, np.full(20, 4.0), counts)


@pytest.mark.parametrize(
    ("counts", "repeats", "curve"),
    [
        ([1, 2, 3, 4], [8, 6, 4, 2], [0.192886375, -1.042948560, -1.922462555, -1.468588770]),
        (
            [1, 2, 3, 5, 9],
            [10, 6, 2, 1, 1],
            [0.141118837, -0.960567368, -2.441154870, -2.792927406, -2.144067347],
        ),
    ],
)
def test_a_nearly_singular_curve_is_the_one_that_r_fits(counts, repeats, curve):
    """loess_singular.R gives the curves. The prior's logarithm differs from them by a constant."""
    found, expected = (
        np.log(prior_for(np.repeat(counts, repeats)).variance),
        np.repeat(curve, repeats),
    )
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-7)


def test_counts_that_are_nearly_all_alike_are_refused():
    with pytest.raises(InputError, match="very few distinct counts"):
        prior_for(np.repeat([1, 2, 3], [16, 2, 2]))
