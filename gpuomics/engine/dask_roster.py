"""Which workers a Dask cluster has, and whether they can run gpuomics."""

import os
import time
from typing import Any

from gpuomics.backend.blas import one_blas_thread
from gpuomics.engine.job import require_same_source
from gpuomics.engine.progress import report
from gpuomics.engine.resources import keep_freed_memory
from gpuomics.engine.workers import Worker, describe_worker
from gpuomics.errors import ResourceError
from gpuomics.version import source_digest

PAUSING_SHARE = 0.8
"""Dask pauses a worker at this share of its memory limit."""
LEAVING_SECONDS = 2.0
"""By then the scheduler has noticed a worker that left."""
_CONNECTION_ERRORS = (OSError, RuntimeError, AttributeError)  # the last two: a closing client


def worker_wait() -> float:
    """Seconds to wait for a worker. A queue may be slow to start one, and Dask to give one up."""
    return float(os.environ.get("GPUOMICS_WORKER_WAIT", "600"))


def scheduler_lost() -> ResourceError:
    """The one message for the many ways in which that shows."""
    return ResourceError("The connection to the Dask scheduler was lost. Start it again.")


class Roster:
    """The workers of a `distributed.Client`, which may come and go."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._last_worker_seen = time.monotonic()

    def threads(self) -> dict[str, int]:
        """By address. It is an error if the scheduler is lost, or has long had no worker."""
        if self._client.status != "running":
            raise scheduler_lost()
        try:
            threads: dict[str, int] = self._client.nthreads()
        except _CONNECTION_ERRORS as error:
            raise scheduler_lost() from error
        if threads:
            self._last_worker_seen = time.monotonic()
        elif time.monotonic() - self._last_worker_seen > worker_wait():
            raise ResourceError(
                f"The cluster has had no workers for {worker_wait():.0f} s. Start some, or set "
                "GPUOMICS_WORKER_WAIT to wait longer."
            )
        return threads

    def survey(self, backend: str) -> list[Worker]:
        """Have every worker prove the backend. With "auto", all must have a GPU to use any."""
        try:
            self._client.run_on_scheduler(source_digest)
        except ImportError as error:  # it unpacks the tasks that it hands on
            raise ResourceError(f"The Dask scheduler needs gpuomics too ({error}).") from error
        except _CONNECTION_ERRORS as error:
            raise scheduler_lost() from error
        while not (workers := self._ask(backend)):
            report(0.0, "waiting for the cluster's first worker")
            time.sleep(0.2)
        without_gpu = [worker for worker in workers if worker.backend == "numpy"]
        if 0 < len(without_gpu) < len(workers):
            raise ResourceError(
                f"Some workers have a GPU, but one on {without_gpu[0].host} does not: "
                f"{without_gpu[0].reason}. Stop that worker, or choose the numpy backend."
            )
        return workers

    def _ask(self, backend: str) -> list[Worker]:
        if not self.threads():
            return []
        answers = self._client.run(_describe, backend, source_digest(), on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, OSError):
                time.sleep(LEAVING_SECONDS)
                if address in self.threads():
                    raise ResourceError(
                        f"The scheduler cannot reach the worker at {address} ({answer}). Check "
                        "the firewall, and the --interface that the worker was started with."
                    )
            elif not isinstance(answer, Worker):
                raise ResourceError(f"The worker at {address} cannot run gpuomics: {answer}")
        return [answer for answer in answers.values() if isinstance(answer, Worker)]


def _describe(backend: str, source: str, dask_worker: Any) -> Worker:
    require_same_source(source)
    one_blas_thread()  # each of the worker's threads runs a batch
    keep_freed_memory()
    limit = dask_worker.memory_manager.memory_limit
    return describe_worker(
        backend, dask_worker.state.nthreads, limit and int(limit * PAUSING_SHARE)
    )
