"""A large TSV file, beside pyarrow's own reader."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import gpuomics as go
from benchmarks.harness import Case, Peer, Timing, best_of

FEATURES, SAMPLES = 20_000, 2_000


def matrix_file() -> Path:
    """Log abundances with four decimals, a tenth of them missing. It is written once."""
    path = Path(tempfile.gettempdir()) / f"gpuomics-benchmark-{FEATURES}x{SAMPLES}.tsv"
    if not path.exists():
        rng = np.random.default_rng(0)
        columns = {"gene": pa.array([f"GENE{row}" for row in range(FEATURES)])}
        for sample in range(SAMPLES):
            values = rng.normal(8, 2, FEATURES).round(4)
            columns[f"S{sample}"] = pa.array(values, mask=rng.random(FEATURES) < 0.1)
        options = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), path.with_suffix(".partial"), options)
        path.with_suffix(".partial").rename(path)
    return path


def _timed(read: Callable[[Path], Any], path: Path) -> Timing:
    """The output is the last sample. Each repeat frees its table before the next."""
    pa.set_cpu_count(1)
    return Timing(*best_of(3, partial(read, path)))


def _ours(path: Path) -> np.ndarray:
    return go.read_matrix(path).iloc[-1].to_numpy().copy()


def _arrow(block_size: int | None, path: Path) -> np.ndarray:
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(block_size=block_size),
        pyarrow.csv.ParseOptions(delimiter="\t"),
    )
    return table.column(SAMPLES).to_numpy().copy()


def _compare(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    return np.array_equal(ours, theirs, equal_nan=True), "the last sample's values"


CASES = [
    Case(
        f"reading a TSV file, {FEATURES:,} x {SAMPLES:,}",
        matrix_file,
        partial(_timed, _ours),
        (
            Peer("pyarrow", partial(_timed, partial(_arrow, None)), must=1 / 1.5, goal=1),
            Peer("pyarrow, 16 MiB blocks", partial(_timed, partial(_arrow, 2**24)), 1 / 1.5, 1),
        ),
        _compare,
    )
]
