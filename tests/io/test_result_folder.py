from pathlib import Path

import pytest

import gpuomics as go
from gpuomics.results.folder import result_folder


def publish(path, command="fit", inputs=(), **files):
    writers = {name: lambda file, text=text: file.write_text(text) for name, text in files.items()}
    with result_folder(path, command, inputs, []) as folder:
        folder.publish(writers, {}, request=None)


def contents(path):
    return {file.name: file.read_text() for file in path.glob("[!.r]*")}


def test_earlier_results_are_replaced_whole_and_the_users_files_stay(tmp_path):
    (tmp_path / "notes").write_text("mine")
    publish(tmp_path, a="1", b="1")
    publish(tmp_path, a="2", c="2")
    assert contents(tmp_path) == {"notes": "mine", "a": "2", "c": "2"}


def test_a_failed_write_leaves_earlier_results(tmp_path):
    publish(tmp_path, a="1", b="1")
    with pytest.raises(TypeError):
        publish(tmp_path, a="2", b=None)
    assert contents(tmp_path) == {"a": "1", "b": "1"}


def test_an_interrupted_move_is_completed_by_the_next_run(tmp_path, monkeypatch):
    publish(tmp_path, a="1", b="1")
    replace = Path.replace
    with monkeypatch.context() as patch:
        patch.setattr(
            Path, "replace", lambda file, to: replace(file, to) if file.name == "a" else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            publish(tmp_path, a="2", b="2")
    with result_folder(tmp_path, "fit", [], []):
        assert contents(tmp_path) == {"a": "2", "b": "2"}


def test_nothing_but_the_commands_own_results_is_replaced(tmp_path):
    (tmp_path / "a").write_text("mine")
    with pytest.raises(go.InputError, match="was not written by gpuomics"):
        publish(tmp_path, a="1")
    publish(tmp_path, b="1")
    with pytest.raises(go.InputError, match="holds the results of `gpuomics fit`"):
        publish(tmp_path, command="predict", b="2")
    with pytest.raises(go.InputError, match="is an input"):
        publish(tmp_path, inputs=[tmp_path / "b"], b="2")
    assert contents(tmp_path) == {"a": "mine", "b": "1"}
