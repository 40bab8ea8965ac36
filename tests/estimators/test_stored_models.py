"""The files in tests/stored were written once, and every later version must read them alike."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gpuomics as go
from tests.stored.write_format_2 import CLASSIFIERS, HERE, REGRESSORS, outputs


@pytest.mark.parametrize("name", CLASSIFIERS | REGRESSORS)
def test_format_2_predicts_as_it_did(name):
    found = outputs(name, go.load(HERE / f"v2_{name}.npz"))
    for method, expected in json.loads((HERE / f"v2_{name}.json").read_text()).items():
        if method == "predict" and name in CLASSIFIERS:
            assert found[method] == expected
        else:
            np.testing.assert_allclose(found[method], expected, rtol=1e-9, atol=1e-12)


def test_every_estimator_has_a_stored_file():
    """Add a new estimator to tests/stored/write_format_2.py, and run that."""
    savable = {name for name in go.__all__ if hasattr(getattr(go, name), "from_state")}
    assert savable == {type(model).__name__ for model in (CLASSIFIERS | REGRESSORS).values()}


@pytest.mark.parametrize("name", ["ktsp", "svm_rfe", "subtype_svm"])
def test_format_1_gains_scores_but_no_probabilities(name):
    model, x = go.load(HERE / f"v1_{name}.npz"), go.read_matrix(HERE / "subtype_samples.tsv")
    assert len(model.decision_function(x)) == len(x)
    with pytest.raises(go.InputError, match="Fit it again"):
        model.predict_proba(x)
    if name != "svm_rfe":
        assert go.predict(model, data=x).tables["predictions"].filter(like="probability").empty


def test_format_1_keeps_the_biomarkers_probabilities():
    model = go.load(HERE / "v1_biomarker.npz")
    x = tuple(
        pd.DataFrame([scale.mean], columns=scale.features) for scale in model.scales_.values()
    )
    np.testing.assert_allclose(model.predict_proba(x)[:, 1], expit(model.decision_function(x)))
