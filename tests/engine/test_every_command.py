"""Every command that computes runs on a cluster and resumes, with the results of plain threads.

Threads go first, so neither the later client nor the workers may compile anything.
"""

import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import pytest
from typer.main import get_command

from gpuomics.cli.app import app
from tests.support.clusters import Cluster, batches_and_compilations
from tests.support.commands import checkpoints_of, gpuomics, items_in, read_json, results_of
from tests.support.workflows import COMMANDS, stopped_before_writing, words_of, write_inputs

MODELS = 3


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"), MODELS)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    cluster.add_workers(2)
    yield cluster
    cluster.close()


@pytest.fixture(scope="module")
def elsewhere():
    """Another process, so that checkpoints' keys cannot depend on addresses or hash seeds."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process


def test_no_command_is_left_out():
    computing = {
        name
        for name, command in get_command(app).commands.items()
        if "scheduler" in [parameter.name for parameter in command.params]
    }
    assert {name.split()[0] for name in COMMANDS} == computing - {"benchmark"}


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_on_a_cluster_and_resumed(name, inputs, cluster, elsewhere, tmp_path):
    words, out = [*words_of(name, inputs, MODELS), "--backend", "numpy"], tmp_path / "out"
    assert gpuomics(*words, "--jobs", 1, "--out", tmp_path / "threads") == 0

    words += ["--scheduler", cluster.file, "--out", out]
    batches_and_compilations(cluster.client)
    assert elsewhere.submit(stopped_before_writing, *words).result() == (128 + signal.SIGINT, [])
    finished = checkpoints_of(out)
    assert batches_and_compilations(cluster.client) == (len(finished), 0)

    for lost in finished[1::2]:
        lost.unlink()
    with mock.patch("gpuomics.engine.job.PreparedJob.run_batch", side_effect=AssertionError):
        assert gpuomics(*words) == 0
    work = read_json(out / "run.json")["work"]
    assert sum(work["items"].values()) - work["resumed"] == items_in(finished[1::2])
    assert work["resumed"] >= items_in(finished[::2]) > 0
    assert batches_and_compilations(cluster.client) == (work["batches"], 0)
    assert results_of(out) == results_of(tmp_path / "threads")
