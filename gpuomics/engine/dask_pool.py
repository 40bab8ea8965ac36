"""Batches on a Dask cluster. Dask schedules, retries and transports them."""

import asyncio
import os
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from itertools import count
from typing import Any

import dask
import distributed

from gpuomics.backend.blas import one_blas_thread
from gpuomics.engine.job import Arrays, Job, Outcome, Station, on_host, require_same_source
from gpuomics.engine.pools import WATCH_SECONDS, Batch, Pool
from gpuomics.engine.progress import report
from gpuomics.engine.resources import keep_freed_memory
from gpuomics.engine.workers import Worker, describe_worker
from gpuomics.errors import ResourceError
from gpuomics.version import source_digest

PAUSING_SHARE = 0.8
"""Dask pauses a worker at this share of its memory limit."""


def worker_wait() -> float:
    """Seconds to wait for a worker. A queue may be slow to start one, and Dask to give one up."""
    return float(os.environ.get("GPUOMICS_WORKER_WAIT", "600"))


class DaskPool:
    """The workers of a `distributed.Client`."""

    in_process = False

    def __init__(self, client: Any, backend: str, n_jobs: int | None) -> None:
        self._client = client
        self._most_threads = n_jobs if n_jobs is not None and n_jobs > 0 else None
        self._last_worker_seen = time.monotonic()
        self.workers = self._survey(backend)
        self._resize(sum(worker.threads for worker in self.workers))
        self._numbers = count()
        self._tasks: dict[Batch, Any] = {}
        self._unfetched_since: dict[Batch, float] = {}
        self._station: Any = None

    def load(self, job: Job) -> None:
        self._job, self._name = job, f"{job.name}-{uuid.uuid4().hex}"

    def submit(self, inputs: Arrays) -> Batch:
        # Inputs that are part of a task, unlike scattered ones, outlive the workers holding them.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            if self._station is None:
                station = Station(self.workers[0].backend, self._job)
                self._station = self._client.submit(_keep, station, key=f"shared-{self._name}")
            # Keys of one group, more of them than threads, are spread over all workers.
            key = (self._name, next(self._numbers))
            task = self._client.submit(_run, self._station, _Sealed(inputs), key=key)
        # Dask's own executor never finishes a future whose result cannot be fetched.
        batch = asyncio.run_coroutine_threadsafe(_fetch(task), self._client.loop.asyncio_loop)
        self._tasks[batch] = task
        return batch

    def watch(self) -> None:
        threads = sum(self._threads_by_worker().values())
        if threads:
            self._resize(threads)
        # Dask asks for ever for a result that a worker holds but cannot hand over.
        now = time.monotonic()
        for batch, task in self._tasks.items():
            fetching = task.status == "finished" and not batch.done()
            if fetching and now - self._unfetched_since.setdefault(batch, now) > worker_wait():
                raise self._not_fetched(f"its worker has not sent it in {worker_wait():.0f} s")

    def result(self, batch: Batch) -> Outcome:
        while not wait([batch], WATCH_SECONDS).done:
            self.watch()
        task = self._tasks.pop(batch)
        self._unfetched_since.pop(batch, None)
        try:
            return batch.result()
        except distributed.KilledWorker as error:
            raise ResourceError(
                f"Workers keep dying on the same batch of {self._job.name}. Their logs tell why; "
                "often it is memory, so try a lower memory limit."
            ) from error
        except CancelledError as error:
            raise _scheduler_lost() from error
        except OSError as error:
            if task.status == "error":  # it is the batch's own
                raise
            self._threads_by_worker()
            raise self._not_fetched(error) from error
        finally:
            task.release()

    def close(self) -> None:
        """Let the cluster forget this job."""
        if self._client.status == "running":
            for batch, task in self._tasks.items():
                batch.cancel()
                task.release()
        self._tasks.clear()
        self._station = None

    def _not_fetched(self, cause: object) -> ResourceError:
        return ResourceError(
            f"A finished batch of {self._job.name} could not be fetched from the cluster "
            f"({cause}). Check the network, and run again."
        )

    def _resize(self, threads: int) -> None:
        capped = self._most_threads is not None and self._most_threads < threads
        self.threads = min(threads, self._most_threads or threads)
        self.window = self.threads if capped else 2 * threads + 1

    def _threads_by_worker(self) -> dict[str, int]:
        if self._client.status != "running":
            raise _scheduler_lost()
        try:
            threads: dict[str, int] = self._client.nthreads()
        except (OSError, RuntimeError, AttributeError) as error:  # the last two: a closing client
            raise _scheduler_lost() from error
        if threads:
            self._last_worker_seen = time.monotonic()
        elif time.monotonic() - self._last_worker_seen > worker_wait():
            raise ResourceError(
                f"The cluster has had no workers for {worker_wait():.0f} s. Start some, or set "
                "GPUOMICS_WORKER_WAIT to wait longer."
            )
        return threads

    def _survey(self, backend: str) -> list[Worker]:
        """Have every worker prove the backend. With "auto", all must have a GPU to use any."""
        try:
            self._client.run_on_scheduler(source_digest)
        except ImportError as error:  # it unpacks the tasks that it hands on
            raise ResourceError(f"The Dask scheduler needs gpuomics too ({error}).") from error
        except (OSError, RuntimeError, AttributeError) as error:
            raise _scheduler_lost() from error
        while not (workers := self._ask_workers(backend)):
            report(0.0, "waiting for the cluster's first worker")
            time.sleep(0.2)
        without_gpu = [worker for worker in workers if worker.backend == "numpy"]
        if 0 < len(without_gpu) < len(workers):
            raise ResourceError(
                f"Some workers have a GPU, but one on {without_gpu[0].host} does not: "
                f"{without_gpu[0].reason}. Stop that worker, or choose the numpy backend."
            )
        return workers

    def _ask_workers(self, backend: str) -> list[Worker]:
        if not self._threads_by_worker():
            return []
        answers = self._client.run(_describe, backend, source_digest(), on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, OSError):
                time.sleep(WATCH_SECONDS)  # it may have just left
                if address in self._threads_by_worker():
                    raise ResourceError(
                        f"The scheduler cannot reach the worker at {address} ({answer}). Check "
                        "the firewall, and the --interface that the worker was started with."
                    )
            elif not isinstance(answer, Worker):
                raise ResourceError(f"The worker at {address} cannot run gpuomics: {answer}")
        return [answer for answer in answers.values() if isinstance(answer, Worker)]


@contextmanager
def dask_pool(client: Any, backend: str, n_jobs: int | None) -> Iterator[Pool]:
    """A pool whose tasks and data leave the cluster with the block."""
    pool = DaskPool(client, backend, n_jobs)
    try:
        yield pool
    finally:
        pool.close()


class _Sealed:
    """Dask looks for tasks inside dictionaries, but not inside objects."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = on_host(arrays)


def _describe(backend: str, source: str, dask_worker: Any) -> Worker:
    require_same_source(source)
    one_blas_thread()  # each of the worker's threads runs a batch
    keep_freed_memory()
    limit = dask_worker.memory_manager.memory_limit
    return describe_worker(
        backend, dask_worker.state.nthreads, limit and int(limit * PAUSING_SHARE)
    )


async def _fetch(task: Any) -> Outcome:
    outcome: Outcome = await task
    return outcome


def _keep(station: Station) -> Station:
    return station


def _run(station: Station, inputs: _Sealed) -> Outcome:
    return station.run_batch(inputs.arrays)


def _scheduler_lost() -> ResourceError:
    return ResourceError("The connection to the Dask scheduler was lost. Start it again.")
