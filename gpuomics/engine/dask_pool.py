"""Batches on a Dask cluster. Dask schedules, retries and transports them."""

import asyncio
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
from gpuomics.engine.dask_roster import Roster, scheduler_lost, worker_wait
from gpuomics.engine.job import Arrays, Job, Outcome, PreparedJob, on_host
from gpuomics.engine.pools import WATCH_SECONDS, Batch, BatchWithdrawn, Pool
from gpuomics.engine.resources import KEEP_FREED_MEMORY
from gpuomics.errors import ResourceError


class DaskPool:
    """The workers of a `distributed.Client`."""

    in_process = False

    def __init__(self, client: Any, backend: str, n_jobs: int | None) -> None:
        self._client = client
        self._most_threads = n_jobs if n_jobs is not None and n_jobs > 0 else None
        self._roster = Roster(client)
        self.workers = self._roster.survey(backend)
        self.lost_workers = self._roster.lost
        self._resize(sum(worker.threads for worker in self.workers))
        self._numbers = count()
        self._tasks: dict[Batch, Any] = {}
        self._unfetched_since: dict[Batch, float] = {}
        self._withdrawn: set[Batch] = set()
        self._prepared: Any = None

    def load(self, job: Job) -> None:
        self._job, self._name = job, f"{job.name}-{uuid.uuid4().hex}"

    def submit(self, inputs: Arrays) -> Batch:
        # Inputs go inside the task, because scattered ones are lost with the worker holding them.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            if self._prepared is None:
                prepared = PreparedJob(self.workers[0].backend, self._job)
                shared_key = f"shared-{self._name}-{next(self._numbers)}"
                self._prepared = self._client.submit(_keep, prepared, key=shared_key)
            # Dask spreads tasks over all workers if their keys share a name and outnumber threads.
            key = (self._name, next(self._numbers))
            task = self._client.submit(_run, self._prepared, _Sealed(inputs), key=key)
        # Dask's own executor never finishes a future whose result cannot be fetched.
        batch = asyncio.run_coroutine_threadsafe(_fetch(task), self._client.loop.asyncio_loop)
        self._tasks[batch] = task
        return batch

    def watch(self) -> None:
        census = self._roster.census()
        if census.running_threads:
            self._resize(census.running_threads)
            self._withdraw({key for keys in census.paused.values() for key in keys})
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
        if batch in self._withdrawn:
            self._withdrawn.remove(batch)
            raise BatchWithdrawn
        try:
            return batch.result()
        except distributed.KilledWorker as error:
            raise ResourceError(
                f"Workers keep dying on the same batch of {self._job.name}. Their logs tell why; "
                "often it is memory, so try a lower memory limit."
            ) from error
        except CancelledError as error:
            raise _why_cancelled(task) from error
        except OSError as error:
            if task.status == "error":  # it is the batch's own
                raise
            self._roster.census()  # it may be the scheduler that is gone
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
        self._prepared = None

    def _withdraw(self, stuck: set[Any]) -> None:
        """Dask gives a paused worker no new task, but leaves it those that it already has."""
        everything = self._prepared is not None and self._prepared.key in stuck
        if everything:
            self._prepared = None
        for batch, task in self._tasks.items():
            if (everything or task.key in stuck) and not batch.done():
                self._withdrawn.add(batch)
                task.cancel()

    def _not_fetched(self, cause: object) -> ResourceError:
        return ResourceError(
            f"A finished batch of {self._job.name} could not be fetched from the cluster "
            f"({cause}). Check the network, and run again."
        )

    def _resize(self, threads: int) -> None:
        capped = self._most_threads is not None and self._most_threads < threads
        self.threads = min(threads, self._most_threads or threads)
        self.window = self.threads if capped else 2 * threads + 1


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


async def _fetch(task: Any) -> Outcome:
    outcome: Outcome = await task
    return outcome


def _keep(prepared: PreparedJob) -> PreparedJob:
    return prepared


def _run(prepared: PreparedJob, inputs: _Sealed) -> Outcome:
    with one_blas_thread(), KEEP_FREED_MEMORY:  # each of the worker's threads runs a batch
        return prepared.run_batch(inputs.arrays)


def _why_cancelled(task: Any) -> ResourceError:
    try:
        task.result(timeout=WATCH_SECONDS)
    except distributed.client.FutureCancelledError as error:
        if error.reason == "scheduler-restart":
            return ResourceError("Another client restarted the Dask cluster. Run again.")
    except (CancelledError, OSError, RuntimeError):
        pass
    return scheduler_lost()
