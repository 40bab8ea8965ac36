import gc
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuomics as go
from gpuomics import storage

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def saved(cohort, tmp_path):
    go.save(go.PerGeneForest(3).fit(*cohort[:2]), tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize("kind", [go.PerGeneForest, go.ProteomePredictor])
@pytest.mark.parametrize("form", ["tables", "series", "arrays"])
def test_a_model_comes_back_whole_on_any_backend(backend, cohort, tmp_path, kind, form):
    x, y = cohort.rna, cohort.protein.iloc[:, 0] if form == "series" else cohort.protein
    x, y = (x.to_numpy(), y.to_numpy()) if form == "arrays" else (x, y)
    model = kind(n_estimators=np.int64(5), random_state=3, backend=backend).fit(x, y)
    go.save(model, tmp_path / "model.npz")
    loaded = go.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params() | {"backend": None}
    assert vars(loaded).keys() == vars(model).keys()
    assert type(loaded.predict(x)) is type(model.predict(x))
    np.testing.assert_allclose(loaded.predict(x), model.predict(x), rtol=1e-12)
    if kind is go.PerGeneForest:
        np.testing.assert_array_equal(loaded.oob_prediction_, model.oob_prediction_)
        np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)


WITH_SITES = [f"v1_sites_{model}" for model in ("rna", "paper", "ridge", "stack")]


@pytest.mark.parametrize("name", ["v1_forest", "v1_proteome", "v1_stack", *WITH_SITES])
def test_models_of_every_format_still_open(name):
    """The files in `stored` were written once, and are never regenerated."""
    predictions = go.load(STORED / f"{name}.npz").predict(go.read_matrix(STORED / "rna.tsv"))
    pd.testing.assert_frame_equal(predictions, go.read_matrix(STORED / f"{name}.tsv"), rtol=1e-12)


def test_saving_keeps_whether_sites_use_their_genes(cohort, tmp_path):
    sites = cohort.protein.iloc[:, :3].add_suffix("_S15")
    new = go.ProteomePredictor("rna").fit(cohort.rna, sites), cohort.rna
    old = go.load(STORED / "v1_sites_rna.npz"), go.read_matrix(STORED / "rna.tsv")
    for model, rna in (new, old):
        go.save(model, tmp_path / "again.npz")
        found = go.load(tmp_path / "again.npz").predict(rna)
        pd.testing.assert_frame_equal(found, model.predict(rna), check_names=False)


def test_damage_anywhere_is_noticed_or_harmless(saved, cohort):
    whole, expected = saved.read_bytes(), go.load(saved).predict(cohort.rna)
    rng, refused = np.random.default_rng(0), 0
    for place in [*rng.integers(len(whole), size=40), *range(len(whole) - 200, len(whole), 3)]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            pd.testing.assert_frame_equal(go.load(saved).predict(cohort.rna), expected)
        except go.InputError:
            refused += 1
    assert refused > 40
    saved.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(go.InputError, match="damaged"):
        go.load(saved)


@pytest.mark.parametrize(
    ("field", "value"), [("child", 10**6), ("child", -1), ("feature", 120), ("tree_size", 3)]
)
def test_trees_that_point_outside_are_refused(saved, field, value):
    content = storage.read_archive(saved)
    content["state"]["forests"][field].flat[0] = value
    storage.write_archive(saved, content)
    with pytest.raises(go.InputError, match="inconsistent"):
        go.load(saved)


def test_pickles_are_not_loaded(tmp_path):
    np.savez(tmp_path / "model.npz", header=np.array([{"format": 1}], dtype=object))
    with pytest.raises(go.InputError, match="allow_pickle"):
        go.load(tmp_path / "model.npz")


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    monkeypatch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION - 1)
    with pytest.raises(go.InputError, match="Upgrade"):
        go.load(saved)


def test_a_failed_save_keeps_the_earlier_file(saved, monkeypatch):
    before, model = saved.read_bytes(), go.load(saved)

    def fail_midway(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fail_midway)
    with pytest.raises(OSError, match="No space"):
        go.save(model, saved)
    assert {file.name: file.read_bytes() for file in saved.parent.iterdir()} == {
        "model.npz": before
    }


def test_writing_an_archive_keeps_none_of_its_arrays(tmp_path):
    """Or a run's checkpoints would pile up in memory until the collector happened to run."""
    values = np.arange(5.0)
    watched = weakref.ref(values)
    gc.disable()
    try:
        storage.write_archive(tmp_path / "batch.npz", {"results": {"values": values}})
        del values
        assert watched() is None
    finally:
        gc.enable()


def test_a_key_added_in_format_2_is_none_in_older_files(monkeypatch, tmp_path):
    monkeypatch.setattr(go.PerGeneForest, "_added_in_format_2", {"extra": None}, raising=False)
    model = go.load(STORED / "v1_forest.npz")
    assert model.extra_ is None
    model.extra_ = np.arange(3)
    go.save(model, tmp_path / "model.npz")
    assert go.load(tmp_path / "model.npz").extra_.tolist() == [0, 1, 2]
