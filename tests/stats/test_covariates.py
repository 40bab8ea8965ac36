import numpy as np
import pandas as pd
import pytest

from gpuomics.errors import InputError
from gpuomics.stats.covariates import as_covariate, design_matrix, is_numeric, require_separable

SAMPLES = pd.Index(list("abcdef"))
CLASSES = np.eye(2)[[0, 0, 0, 1, 1, 1]]


def column(name, text):
    return pd.Series(text.split(), SAMPLES, name=name)


def test_numbers_stay_numbers_and_text_becomes_indicators():
    purity, site = column("purity", "1 2 3 4 5 9.5"), column("site", "y x z x y 3")
    design = design_matrix(SAMPLES, [purity[::-1], site])
    assert list(design) == ["purity", "site=x", "site=y", "site=z"]
    assert np.diff(design["purity"]).tolist() == [1, 1, 1, 1, 4.5]
    assert design["site=x"].tolist() == [0, 1, 0, 1, 0, 0]
    assert design_matrix(SAMPLES, []).shape == (6, 0)


def test_categorical_numbers_are_a_factor_of_the_levels_present():
    plex = column("plex", "1 2 1 2 7 7").astype("category")
    assert list(design_matrix(SAMPLES[:4], [plex])) == ["plex=2"]


def test_a_missing_value_is_refused():
    with pytest.raises(InputError, match="have no 'site': 'a'"):
        design_matrix(SAMPLES, [column("site", "x y x y x y")[1:]])


def test_confounded_and_saturated_designs_are_refused():
    def check(text):
        require_separable(CLASSES, design_matrix(SAMPLES, [column("batch", text)]), "'er'")

    check("p q r p q r")
    with pytest.raises(InputError, match="confounded with 'er'"):
        check("p p q r r r")
    with pytest.raises(InputError, match="no residual"):
        check("p q r s t u")


AGES = np.random.default_rng(0).integers(30, 85, 60)


@pytest.mark.parametrize(
    ("name", "values", "quantity"),
    [
        ("AGE_AT_DIAGNOSIS", AGES, True),
        ("patientAge", 40 + np.arange(60) % 5, True),
        ("run_order", np.arange(60), True),
        ("x", AGES / 7, True),
        ("age_group", np.arange(60) % 4, False),
        ("age_at_diagnosis_group", np.arange(60) % 4, False),
        ("tmt_plex", AGES, False),
        ("patient", 1000 + np.arange(60) // 2 * 7, False),
        ("batch", 1.1 + np.arange(60) % 3, False),
        ("x", np.arange(60) % 20 + 1, False),
        ("x", 2010 + np.arange(60) % 4, False),
        ("plex", [*AGES[1:], "7|13"], False),
    ],
)
def test_what_a_covariate_is(name, values, quantity):
    assert is_numeric(as_covariate(pd.Series(values, name=name).astype(str))) == quantity


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", AGES),
        ("age", [*AGES[1:], ">89"]),
        ("age_of_patient", AGES),
        ("Age at study entry", AGES),
    ],
)
def test_ages_never_become_levels(name, values):
    with pytest.raises(InputError, match="--factor"):
        as_covariate(pd.Series(values, name=name).astype(str))
