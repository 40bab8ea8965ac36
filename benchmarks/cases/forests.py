"""Per-gene forests of 100 trees."""

import shutil
import subprocess
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_matrix

import gpuomics as go
from benchmarks.harness import Case, Peer, Timing, Unavailable, best_of, real_data
from gpuomics.backend import get_backend
from gpuomics.tables.arrays import to_host

FEATURES = 8738
SHALLOW = {"max_depth": 3, "max_features": 1.0}
DEEP = {"max_depth": None, "max_features": "sqrt"}
COMPARED = 8


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    settings: dict[str, Any]
    peer_targets: int  # peers fit one forest at a time, so a few give their rate


def load(
    source: str, samples: int, targets: int, settings: dict[str, Any], peer_targets: int
) -> Problem:
    rng = np.random.default_rng(0)
    if source == "random":
        x, y = rng.normal(size=(samples, FEATURES)), rng.normal(size=(samples, targets))
    elif samples == 77:
        rna = go.read_matrix(real_data("tcga_brca/rna.tsv.gz")).dropna(axis=1)
        protein = (
            go.read_matrix(real_data("tcga_brca/protein.tsv.gz")).loc[rna.index].dropna(axis=1)
        )
        x = rna.sample(FEATURES, axis=1, random_state=0).to_numpy()
        y = protein.sample(targets, axis=1, random_state=0).to_numpy()
    else:
        # No matched cohort is this large. PROSE's matrix is real, correlated and full of ties.
        table = go.read_matrix(real_data("prose/coexpression.tsv.gz")).sample(
            samples, random_state=0
        )
        values = table.sample(FEATURES + targets, axis=1, random_state=0).to_numpy()
        x, y = values[:, :FEATURES], values[:, FEATURES:]
    return Problem(np.ascontiguousarray(x), y, settings, peer_targets)


def load_cells(targets: int) -> Problem:
    """PBMC3k's raw counts: some genes, each from the 1,231 regulators. 94% are zeros."""
    counts = import_module("anndata").read_h5ad(real_data("pbmc3k/counts.h5ad"))
    regulates = counts.var_names.isin(real_data("pbmc3k/regulators.txt").read_text().split())
    genes = np.random.default_rng(0).choice(np.flatnonzero(~regulates), targets, replace=False)
    x, y = (counts.X[:, chosen].toarray().astype(float) for chosen in (regulates, genes))
    return Problem(x, y, DEEP, targets)


def ours(problem: Problem) -> Timing:
    """Also returns a second seed's predictions, as the measure of what agreement can be."""
    x, y, settings, _ = problem
    other = go.PerGeneForest(random_state=1, **settings).fit(x, y[:, :COMPARED]).predict(x)
    seconds, forest = best_of(2, lambda: go.PerGeneForest(n_jobs=1, **settings).fit(x, y))
    return Timing(seconds / y.shape[1], (forest.predict(x)[:, :COMPARED], other))


def library(module: str, extra: dict[str, Any], problem: Problem, sparse: bool = False) -> Timing:
    regressor = import_module(f"{module}.ensemble").RandomForestRegressor
    xp = get_backend().xp if module == "cuml" else np
    x, y = (
        xp.asarray(problem.x, np.float32),
        xp.asarray(problem.y.T[: problem.peer_targets], np.float32),
    )
    x = csc_matrix(x) if sparse else x
    regressor(n_estimators=1, **problem.settings, **extra).fit(x, y[0])
    fit = partial(regressor, n_estimators=100, random_state=0, **problem.settings, **extra)
    seconds, forests = best_of(1, lambda: [fit().fit(x, target) for target in y])
    return Timing(
        seconds / len(y), np.column_stack([to_host(f.predict(x)) for f in forests[:COMPARED]])
    )


def one_at_a_time(problem: Problem) -> Timing:
    """Our own kernels without batching: what a loop over CuPy models would do at best."""
    x, y = get_backend().xp.asarray(problem.x), problem.y.T[: problem.peer_targets]
    fit = partial(go.PerGeneForest, random_state=2, **problem.settings)
    fit().fit(x, y[0])
    seconds, forests = best_of(1, lambda: [fit().fit(x, target) for target in y])
    return Timing(seconds / len(y), np.column_stack([f.predict(x) for f in forests[:COMPARED]]))


RANGER = """
a <- as.integer(commandArgs(TRUE))
x <- matrix(readBin("x", "double", a[1] * a[2]), a[1], byrow = TRUE, dimnames = list(NULL, 1:a[2]))
y <- matrix(readBin("y", "double", a[1] * a[3]), a[1], byrow = TRUE)
library(ranger)
seconds <- system.time(fits <- lapply(1:a[3], function(t) ranger(
  x = x, y = y[, t], num.trees = 100, mtry = a[4], max.depth = a[5], min.node.size = 1,
  num.threads = 1, oob.error = FALSE, seed = t, verbose = FALSE)))[["elapsed"]]
writeBin(unlist(lapply(fits, function(fit) predict(fit, x, num.threads = 1)$predictions)), "fitted")
cat(seconds, gsub("\\\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
"""


def ranger(problem: Problem) -> Timing:
    if not shutil.which("Rscript"):
        raise Unavailable("Rscript, with the package ranger, is not on the PATH")
    x, y, settings, targets = problem
    drawn = FEATURES if settings["max_features"] == 1.0 else int(FEATURES**0.5)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        x.tofile(folder / "x")
        y[:, :targets].tofile(folder / "y")
        (folder / "fit.R").write_text(RANGER)
        numbers = [*x.shape, targets, drawn, settings["max_depth"] or 0]
        run = subprocess.run(
            ["Rscript", "fit.R", *map(str, numbers)], cwd=folder, capture_output=True, text=True
        )
        if run.returncode:
            raise Unavailable(run.stderr.strip())
        seconds, kilobytes = map(float, run.stdout.split())
        fitted = np.fromfile(folder / "fitted").reshape(targets, -1).T
    return Timing(seconds / targets, fitted[:, :COMPARED], int(kilobytes) * 1024)


def compare(own: tuple[np.ndarray, np.ndarray], theirs: np.ndarray) -> tuple[bool, str]:
    """Forests are random, so a peer agrees if it is about as close to us as another seed is."""
    first, second = (predictions[:, : theirs.shape[1]] for predictions in own)
    distance = float(np.linalg.norm(first - theirs) / np.linalg.norm(first - second))
    return distance < 1.5, f"{distance:.2f} times as far as another seed"


SKLEARN = partial(library, "sklearn", {"n_jobs": 1})
INTELEX = partial(library, "sklearnex", {"n_jobs": 1})
INTELEX_EXACT = partial(library, "sklearnex", {"n_jobs": 1, "max_bins": 1000, "min_bin_size": 1})

_ROWS = [
    ("depth 3", 77, 200, SHALLOW, 2, (
        Peer("scikit-learn", SKLEARN, 500, 1000),
        Peer("intelex", INTELEX, 40, 80),
        Peer("intelex, no binning", INTELEX_EXACT),
        Peer("ranger", ranger, 40, 80),
    )),
    ("depth 3", 1000, 24, SHALLOW, 1, (
        Peer("scikit-learn", SKLEARN, 100, 200),
        Peer("intelex", INTELEX, 35, 80),
    )),
    ("full depth, sqrt", 77, 200, DEEP, 8, (
        Peer("scikit-learn", SKLEARN, 20, 40),
        Peer("ranger", ranger),
    )),
    ("full depth, sqrt", 1000, 12, DEEP, 2, (
        Peer("scikit-learn", SKLEARN, 20, 40),
        Peer("ranger", ranger),
    )),
]  # fmt: skip

CASES = [
    Case(
        f"forests, {kind}, {samples} x {FEATURES}, {source}",
        partial(load, source, samples, targets, settings, peer_targets),
        ours,
        peers,
        compare,
    )
    for kind, samples, targets, settings, peer_targets, peers in _ROWS
    for source in ("real", "random")
]
CASES.append(
    Case(
        "forests, full depth, sqrt, PBMC3k x 1,231 regulators, real",
        partial(load_cells, 16),
        ours,
        (
            Peer("scikit-learn, dense", SKLEARN, 8, 25),
            Peer("scikit-learn, sparse", partial(SKLEARN, sparse=True), 8, 25),
        ),
        compare,
    )
)
CASES.append(
    Case(
        f"forests, depth 3, 77 x {FEATURES}, 10,000 targets",
        partial(load, "random", 77, 10_000, SHALLOW, 8),
        ours,
        (
            Peer("cuML", partial(library, "cuml", {}), 2, 2),
            Peer("a CuPy loop", one_at_a_time, 2, 2),
        ),
        compare,
        backend="cupy",
        goal_seconds=5,
        models=10_000,
    )
)
