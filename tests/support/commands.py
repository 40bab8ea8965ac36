"""Running the command line, and reading what it wrote."""

import json
import signal
import subprocess
import sys
import time
from unittest import mock

import pandas as pd

GPUOMICS = [sys.executable, "-m", "gpuomics"]


def gpuomics(*words):
    """Run the command in this process. Returns its exit status."""
    from gpuomics.cli.app import main

    with (
        mock.patch("sys.argv", ["gpuomics", *map(str, words)]),
        mock.patch.object(signal, "signal"),
    ):
        try:
            main()
        except SystemExit as stopped:
            return stopped.code or 0
    return 0


def start(*words, **options):
    """Start the command as a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*GPUOMICS, *map(str, words)], **pipes, **options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0, engine="pyarrow")


def read_json(path):
    return json.loads(path.read_text())


def results_of(folder):
    """The bytes of every file that must not depend on how the work was run."""
    files = [*folder.glob("*.tsv"), folder / "summary.json", *folder.glob("model.npz")]
    files += folder.glob("*.parquet")
    return {file.name: file.read_bytes() for file in files}


def checkpoints_of(folder):
    return sorted(folder.glob(".gpuomics/checkpoints/*/[0-9]*.npz"))


def items_in(checkpoints):
    return sum(int(b) - int(a) for a, b in (path.stem.split("-") for path in checkpoints))
