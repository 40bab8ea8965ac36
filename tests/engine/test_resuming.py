"""Real processes, really interrupted."""

import errno
import random
import resource
import signal
import sys
import time

import pytest

from tests.support.commands import (
    checkpoints_of,
    gpuomics,
    items_in,
    read_json,
    results_of,
    start,
    wait_until,
)

pytestmark = pytest.mark.slow


def test_the_same_command_continues_after_any_signal(long_run, tmp_path):
    words, expected = long_run
    rng, kept = random.Random(0), {}
    for number, jobs in [
        (signal.SIGKILL, 2),
        (signal.SIGINT, 1),
        (signal.SIGTERM, 2),
        (signal.SIGKILL, 1),
    ]:
        command = start(*words, "--jobs", jobs, "--out", tmp_path)
        wait_until(lambda kept=kept: len(checkpoints_of(tmp_path)) > len(kept))
        time.sleep(rng.uniform(0, 0.2))
        command.send_signal(number)
        _, errors = command.communicate()
        if number != signal.SIGKILL:
            assert command.returncode == 128 + number
            assert errors.endswith(
                "Stopped. Finished batches are kept: the same command continues from them.\n"
            )
        assert not (tmp_path / "scores.tsv").exists()
        earlier, kept = kept, {path: path.stat().st_mtime_ns for path in checkpoints_of(tmp_path)}
        assert earlier.items() <= kept.items()  # none was redone

    assert gpuomics(*words, "--out", tmp_path) == 0
    assert results_of(tmp_path) == expected
    assert read_json(tmp_path / "run.json")["work"]["resumed"] == items_in(kept)
    assert not (tmp_path / ".gpuomics").exists()


def test_a_disk_that_fills_up_loses_nothing(long_run, tmp_path):
    words, expected = long_run
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))  # noqa: E731
    command = start(*words, "--out", tmp_path, preexec_fn=limit)
    _, errors = command.communicate()
    assert command.returncode == 2
    assert "File too large" in errors
    assert "Traceback" not in errors
    assert gpuomics(*words, "--out", tmp_path) == 0
    assert results_of(tmp_path) == expected
    assert read_json(tmp_path / "run.json")["work"]["resumed"] > 0


def test_a_second_run_on_one_folder_is_turned_away(long_run, tmp_path, capsys):
    words, expected = long_run
    first = start(*words, "--out", tmp_path)
    wait_until(lambda: checkpoints_of(tmp_path))
    assert gpuomics(*words, "--seed", 1, "--out", tmp_path) == 2
    assert "Another run is writing" in capsys.readouterr().err
    _, log = first.communicate()
    assert results_of(tmp_path) == expected
    assert "100% fold 3 of 3: forests" in log  # progress shows without a terminal


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
@pytest.mark.parametrize("failure", ["ENOLCK", "EOPNOTSUPP", "ENOSYS"])
def test_a_file_system_without_locks_runs_and_resumes(tmp_path, monkeypatch, failure):
    def refuse(*arguments):
        raise OSError(getattr(errno, failure), "no locks here")

    monkeypatch.setattr("fcntl.flock", refuse)
    (tmp_path / ".gpuomics.lock").write_text("1\nanother-node\n")  # left by a killed run
    assert gpuomics("simulate", "--samples", 20, "--genes", 100, "--out", tmp_path) == 0
