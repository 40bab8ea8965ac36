"""Which workers a Dask cluster has, and whether they can run gpuomics."""

import logging
import os
import time
import uuid
from typing import Any, NamedTuple

from gpuomics.engine.job import require_same_source
from gpuomics.engine.progress import report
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
    """Dask reports a lost scheduler in many ways, and users get this one message for all."""
    return ResourceError("The connection to the Dask scheduler was lost. Start it again.")


class Census(NamedTuple):
    """A cluster's workers at one moment."""

    threads: dict[str, int]  # of every worker, by address
    paused: dict[str, list[Any]]  # by address: the keys of the tasks that wait on that worker

    @property
    def running_threads(self) -> int:
        """Those of the workers that have not paused."""
        return sum(count for address, count in self.threads.items() if address not in self.paused)


class Roster:
    """The workers of a `distributed.Client`, which may come, go and pause."""

    def __init__(self, client: Any) -> None:
        self.lost: list[str] = []
        self._client = client
        self._known: set[str] = set()
        self._last_seen_running = time.monotonic()

    def census(self) -> Census:
        """It is an error if the scheduler is lost, or if no worker has run for a long time."""
        if self._client.status != "running":
            raise scheduler_lost()
        try:
            census = Census(*self._client.run_on_scheduler(_count_workers))
        except ImportError as error:  # it also unpacks the tasks that it hands on
            raise ResourceError(f"The Dask scheduler needs gpuomics too ({error}).") from error
        except _CONNECTION_ERRORS as error:
            raise scheduler_lost() from error
        for address in sorted(self._known - census.threads.keys()):
            self.lost.append(address)
            logging.getLogger("gpuomics").warning(
                "The worker at %s has left the cluster. Other workers take its batches.", address
            )
        self._known = set(census.threads)
        if census.running_threads:
            self._last_seen_running = time.monotonic()
        elif time.monotonic() - self._last_seen_running > worker_wait():
            raise ResourceError(
                f"All workers have been paused for {worker_wait():.0f} s. Dask pauses a worker "
                "whose memory is nearly full: restart them, or give them more memory."
                if census.paused
                else f"The cluster has had no workers for {worker_wait():.0f} s. Start some, or "
                "set GPUOMICS_WORKER_WAIT to wait longer."
            )
        return census

    def survey(self, backend: str) -> list[Worker]:
        """Have every worker prove the backend. With "auto", all must have a GPU to use any."""
        workers = self._ask(backend) or self._wait_for_workers(backend)
        without_gpu = [worker for worker in workers if worker.backend == "numpy"]
        if 0 < len(without_gpu) < len(workers):
            raise ResourceError(
                f"Some workers have a GPU, but one on {without_gpu[0].host} does not: "
                f"{without_gpu[0].reason}. Stop that worker, or choose the numpy backend."
            )
        return workers

    def _wait_for_workers(self, backend: str) -> list[Worker]:
        """An adaptive cluster starts a worker only when a task waits, so it gets an empty one."""
        waiting = None
        try:
            while not (workers := self._ask(backend)):
                if waiting is None or waiting.done():
                    waiting = self._client.submit(int, key=f"start-{uuid.uuid4().hex}")
                report(0.0, "waiting for the cluster's first worker")
                time.sleep(0.2)
        finally:
            if waiting is not None:
                waiting.release()
        return workers

    def _ask(self, backend: str) -> list[Worker]:
        census = self.census()
        if not census.running_threads:
            return []
        answers = self._client.run(_describe, backend, source_digest(), on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, OSError):
                time.sleep(LEAVING_SECONDS)
                if address in self.census().threads:
                    raise ResourceError(
                        f"The scheduler cannot reach the worker at {address} ({answer}). Check "
                        "the firewall, and the --interface that the worker was started with."
                    )
            elif not isinstance(answer, Worker):
                raise ResourceError(f"The worker at {address} cannot run gpuomics: {answer}")
        return [
            answer
            for address, answer in answers.items()
            if isinstance(answer, Worker) and address not in census.paused
        ]


def _count_workers(dask_scheduler: Any) -> tuple[dict[str, int], dict[str, list[Any]]]:
    workers = dask_scheduler.workers.values()
    paused = (worker for worker in workers if worker.status.name == "paused")
    return (
        {worker.address: worker.nthreads for worker in workers},
        {worker.address: [task.key for task in worker.processing] for worker in paused},
    )


def _describe(backend: str, source: str, dask_worker: Any) -> Worker:
    require_same_source(source)
    limit = dask_worker.memory_manager.memory_limit
    return describe_worker(
        backend, dask_worker.state.nthreads, limit and int(limit * PAUSING_SHARE)
    )
