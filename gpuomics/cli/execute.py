"""Run one analysis: lock its folder, set up the engine, and write its result."""

import platform
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, fields, replace
from datetime import datetime
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import typer

from gpuomics.cli.inputs import add_reading, context_of
from gpuomics.cli.options import Analysis, Reading, Shared, paths_in
from gpuomics.cli.progress import format_duration, show_progress
from gpuomics.engine.clusters import command_cluster, default_scheduler
from gpuomics.engine.context import Record, changed, settings
from gpuomics.engine.resources import format_bytes, peak_resident_bytes
from gpuomics.engine.workers import Worker
from gpuomics.io.files import require_file
from gpuomics.io.models import save
from gpuomics.io.results import ResultFolder, result_folder, sha256_of, write_json
from gpuomics.io.tsv import write_table
from gpuomics.version import __version__, source_digest
from gpuomics.workflows.result import Result

_LIBRARIES = ("numpy", "numba", "pandas", "scikit-learn", "distributed")
_GPU_MODULES = ("cupy", "numba_cuda", "cuml", "cudf", "dask_cuda")


def execute(analysis: Analysis, shared: Shared, options: dict[str, Any], reuse: bool) -> None:
    """With `reuse`, results that this very request produced earlier are left as they are."""
    began, started = time.monotonic(), datetime.now().astimezone().isoformat(timespec="seconds")
    name = analysis.function.__name__
    inputs = list(paths_in([*options.values(), shared.id_map, shared.sample_map]))
    for path in inputs:
        require_file(path)
    shared.check_files(inputs)
    if analysis.computes and shared.scheduler is None:
        shared = replace(shared, scheduler=default_scheduler(shared.backend))
    hashes = {str(path): sha256_of(path) for path in inputs}
    reading = {field.name: getattr(shared, field.name) for field in fields(Reading)}
    request = [options, reading, shared.seed, hashes, source_digest()]
    record: dict[str, Any] = {
        "options": options | asdict(shared) | options,  # the command's own come first, and win
        "inputs": hashes,
        "started": started,
    }
    work = Record()
    with ExitStack() as stack:
        stack.enter_context(settings(memory_limit=shared.memory_limit))
        stack.enter_context(changed(record=work, dry_run=shared.dry_run))
        if shared.dry_run:
            _compute(analysis, shared, options, record)
            _print_estimate(work, time.monotonic() - began)
            return
        folder = stack.enter_context(result_folder(shared.out, name, inputs, analysis.writes))
        if reuse and folder.holds(request):
            typer.echo(f"{shared.out} is up to date.")
            return
        stack.enter_context(settings(checkpoints=folder.checkpoints))
        try:
            with show_progress():
                result = _compute(analysis, shared, options, record)
            add_reading(shared.reader, result, record)
            record |= {
                "title": result.title,
                "answer": result.answer,
                "seconds": round(time.monotonic() - began, 2),
                "work": {
                    "items": work.items,
                    "resumed": work.resumed_items,
                    "batches": work.batches,
                },
                "peak_memory_bytes": peak_resident_bytes(),
                "versions": versions(),
            }
            _publish(result, folder, record, request)
        except BaseException as error:
            if any(folder.checkpoints.glob("*/*.npz")):
                error.add_note("Finished batches are kept: the same command continues from them.")
            raise
    typer.echo(f"{result.answer}\nReport: {shared.out / 'report.html'}")


def versions() -> dict[str, str]:
    """Of gpuomics, Python and the libraries that results depend on."""
    found = {"gpuomics": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            found[library] = version(library)
        except PackageNotFoundError:
            found[library] = "not installed"
    loaded = (sys.modules[name] for name in _GPU_MODULES if sys.modules.get(name))
    return found | {module.__name__: getattr(module, "__version__", "?") for module in loaded}


def _compute(
    analysis: Analysis, shared: Shared, options: dict[str, Any], record: dict[str, Any]
) -> Any:
    shared.reader.context = context_of(options)
    if not analysis.computes:
        record["device"] = None
        return analysis.function(shared, **options)

    def tell(workers: list[Worker]) -> None:
        threads: Counter[str] = Counter()
        for worker in workers:
            threads[worker.device] += worker.threads
        record.update(backend=workers[0].backend, library=workers[0].library)
        record["backend_reason"] = workers[0].reason
        record["device"] = ", ".join(f"{count} x {device}" for device, count in threads.items())
        typer.echo(
            f"Backend {record['backend']} on {record['device']}, scheduler {shared.scheduler}. "
            f"Why: {record['backend_reason']}.",
            err=True,
        )

    with command_cluster(shared.scheduler or "threads", shared.backend, shared.jobs, tell):
        return analysis.function(shared, **options)


def _print_estimate(work: Record, elapsed: float) -> None:
    items = ", ".join(f"{count:,} {name}" for name, count in work.items.items()) or "no batches"
    typer.echo(
        f"Dry run: {items}.\n"
        f"Estimated time: {format_duration(elapsed + work.unspent_seconds)}\n"
        f"Estimated memory: {format_bytes(max(work.bytes_needed, peak_resident_bytes()))}"
    )


def _publish(result: Result, folder: ResultFolder, record: dict[str, Any], request: Any) -> None:
    from gpuomics.report.page import render

    dropped = result.dropped.table()
    result.summary["n_dropped"] = len(dropped)
    writers: dict[str, Callable[[Path], Any]] = {}
    for name, table in (result.tables | {"dropped": dropped}).items():
        if name.endswith(".parquet"):
            writers[name] = partial(table.to_parquet, use_dictionary=False)  # floats rarely repeat
        else:
            writers[f"{name}.tsv"] = partial(write_table, table)
    writers |= {name: partial(_write_text, text) for name, text in result.texts.items()}
    writers["summary.json"] = partial(write_json, result.summary)
    if result.model is not None:
        writers["model.npz"] = partial(save, result.model)
    page = render(result, record, [*writers, "run.json"])
    writers["report.html"] = partial(_write_text, page)
    folder.publish(writers, record, request)


def _write_text(text: str, path: Path) -> None:
    path.write_text(text, "utf-8")
