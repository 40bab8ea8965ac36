"""Start or join the Dask cluster that work is sent to."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpuomics.backend import requested_backend, visible_gpus
from gpuomics.engine.context import changed, current
from gpuomics.engine.resources import allowed_cores
from gpuomics.engine.run import survey
from gpuomics.engine.workers import Worker
from gpuomics.errors import InputError, ResourceError

# Dask's default dashboard listens on every interface. Batches are sized to the memory limit
# here, so the workers need none of their own.
_LOCAL: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "threads_per_worker": 1,
    "memory_limit": 0,
    "silence_logs": logging.CRITICAL,
}
# Dask's self-monitoring wakes every process hundreds of times a second, to feed a dashboard.
_LOCAL_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
    # With this variable, malloc would return freed memory at once, which slows batches down.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}

_CONNECTION_LOGGERS = ("asyncio", "distributed", "distributed.client", "tornado.application")


@contextmanager
def cluster(scheduler: Any = "processes", n_jobs: int | None = None) -> Iterator[Any]:
    """Send the work inside a `with` block to a Dask cluster, and yield its client.

    Args:
        scheduler: "threads" (no cluster), "processes" (a worker per core), "cuda" (a worker per
            GPU), the address or scheduler file of a running cluster, a `distributed.Client`, or a
            cluster object such as dask-jobqueue's `SLURMCluster`.
        n_jobs: How many workers to start. By default, one per allowed core or visible GPU.

    A cluster that is started here is closed with the block; any other is left running. Its
    workers import your script again, so guard that with `if __name__ == "__main__":`.
    """
    with ExitStack() as stack:
        client = _connect(scheduler, n_jobs, stack)
        with changed(client=lambda: client):
            yield client


@contextmanager
def command_cluster(
    scheduler: str, backend: str | None, n_jobs: int | None, tell: Callable[[list[Worker]], None]
) -> Iterator[None]:
    """As `cluster`, and `tell` hears of the workers before their first job.

    The command's local workers start only then. They are forked from a server that has loaded the
    libraries while the inputs were being read. A process has only one such server, which it keeps
    for life, so a call from Python starts its workers in the usual way.
    """
    forking = scheduler == "processes" and sys.platform == "linux" and current().own_process
    with ExitStack() as stack:

        @cache
        def client() -> Any:
            connected = _connect(scheduler, n_jobs, stack, forking)
            with changed(client=lambda: connected):
                tell(survey(backend, n_jobs))
            return connected

        if forking:
            _start_fork_server()
        else:
            client()
        with changed(client=client):
            yield
        client()  # there may have been no job


def default_scheduler(backend: str | None) -> str:
    """A worker per GPU if there are several, else threads."""
    several = requested_backend(backend) != "numpy" and visible_gpus() > 1
    return "cuda" if several and find_spec("dask_cuda") else "threads"


def _start_fork_server() -> None:
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["gpuomics.engine.preload"])
    # Without these it would import from the working folder, where another gpuomics may lie.
    own_path = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # it inherits this
    try:
        with _environment_restored():
            os.environ.update(own_path, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
            forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, on_interrupt)


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Workers get their variables by way of this process's, and Dask does not take them back."""
    names = {"PYTHONSAFEPATH", "PYTHONPATH", "PYTHONHASHSEED"}
    names |= {"RAPIDS_NO_INITIALIZE", "__DASK_PARENT_PID"}
    names |= {f"{library}_NUM_THREADS" for library in ("OMP", "MKL", "OPENBLAS")}
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _connect(scheduler: Any, n_jobs: int | None, stack: ExitStack, forking: bool = False) -> Any:
    """A client that `stack` closes if it is made here, or None for threads."""
    if scheduler is None or scheduler == "threads":
        return None
    import dask
    from distributed import Client, LocalCluster

    if isinstance(scheduler, Client):
        return scheduler
    if hasattr(scheduler, "scheduler_address"):
        return stack.enter_context(Client(scheduler, set_as_default=False))
    scheduler = str(scheduler)

    # A lost connection is reported once, as an error, and not also in these loggers' tracebacks.
    for logger in map(logging.getLogger, _CONNECTION_LOGGERS):
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
    local = scheduler in ("processes", "cuda")
    if local:
        method = {"distributed.worker.multiprocessing-method": "forkserver" if forking else "spawn"}
        stack.enter_context(dask.config.set(_LOCAL_CONFIG | method))
        stack.enter_context(_environment_restored())
    where: dict[str, Any]
    if scheduler == "processes":
        where = {
            "address": stack.enter_context(LocalCluster(n_workers=allowed_cores(n_jobs), **_LOCAL))
        }
    elif scheduler == "cuda":
        where = {"address": stack.enter_context(_cuda_cluster(n_jobs))}
    elif Path(scheduler).is_file():
        where = {"scheduler_file": scheduler}
    elif scheduler.rpartition(":")[2].isdigit():
        where = {"address": scheduler}
    else:
        raise InputError(
            f"Unknown scheduler {scheduler!r}. Give threads, processes, cuda, an address such as "
            "tcp://host:8786, or a scheduler file that exists."
        )
    try:
        client = Client(**where, set_as_default=False)
    except (OSError, ValueError, KeyError, AssertionError) as error:  # the last three: a bad file
        raise ResourceError(f"Cannot reach the Dask scheduler {scheduler}: {error!r}") from error
    stack.enter_context(client)
    if local:
        client.run(_ignore_interrupts)
    return client


def _ignore_interrupts() -> None:
    """Ctrl-C reaches every process of a terminal, but it is the command that closes its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _cuda_cluster(n_jobs: int | None) -> Any:
    if find_spec("dask_cuda") is None:
        raise ResourceError(
            "The cuda scheduler needs Dask-CUDA: install the cuda12 or cuda13 extra."
        )
    import pynvml
    from dask_cuda import LocalCUDACluster
    from dask_cuda.utils import get_n_gpus

    try:
        n_workers = min(n_jobs, get_n_gpus()) if n_jobs is not None and n_jobs > 0 else None
        return LocalCUDACluster(n_workers=n_workers, device_memory_limit=None, **_LOCAL)
    except (pynvml.NVMLError, RuntimeError, ValueError) as error:
        raise ResourceError(
            f"Cannot start a worker per GPU ({type(error).__name__}: {error}). "
            "`gpuomics doctor` shows what is missing."
        ) from error
