"""Where batches run. Both pools hand out standard futures."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

from gpuomics.backend import get_backend
from gpuomics.backend.blas import one_blas_thread
from gpuomics.engine.job import Arrays, Job, Outcome, PreparedJob
from gpuomics.engine.resources import allowed_cores
from gpuomics.engine.workers import Worker, describe_worker

Batch = Future[Outcome]
WATCH_SECONDS = 2.0


class BatchWithdrawn(Exception):
    """The pool took a batch back from a worker that would not run it. Submit it again."""


class Pool(Protocol):
    """Workers that run the batches of one job."""

    workers: list[Worker]
    in_process: bool
    threads: int  # how many batches run at once
    window: int  # how many are handed out at once
    lost_workers: list[str]  # the addresses of those that have left during the job

    def load(self, job: Job) -> None:
        """Name the job that batches will belong to."""

    def submit(self, inputs: Arrays) -> Batch:
        """Start a batch."""

    def watch(self) -> None:
        """Look after the workers, and raise an error if waiting for them has become pointless."""

    def result(self, batch: Batch) -> Outcome:
        """Wait for what a batch returns, or for its failure as a clear error."""


class ThreadPool:
    """Threads of this process. Kernels release the GIL."""

    in_process = True

    def __init__(self, backend: str, n_jobs: int | None) -> None:
        chosen = get_backend(backend).name
        self.threads = self.window = 1 if chosen == "cupy" else allowed_cores(n_jobs)
        self.lost_workers: list[str] = []
        self.workers = [describe_worker(backend, self.threads)]
        self.executor = ThreadPoolExecutor(self.threads, "gpuomics")

    def load(self, job: Job) -> None:
        self._prepared = PreparedJob(self.workers[0].backend, job)
        self._concurrent = min(self.threads, job.count) > 1

    def submit(self, inputs: Arrays) -> Batch:
        if self._concurrent:
            return self.executor.submit(self._run_on_other_thread, inputs)
        # The calling thread holds the user's choice of GPU and stream.
        batch: Batch = Future()
        try:
            batch.set_result(self._prepared.run_batch(inputs))
        except MemoryError as error:
            batch.set_exception(error.with_traceback(None))  # its frames hold the batch's arrays
        return batch

    def _run_on_other_thread(self, inputs: Arrays) -> Outcome:
        with one_blas_thread():  # OpenMP's limit holds only for the thread that sets it
            return self._prepared.run_batch(inputs)

    def watch(self) -> None:
        """Threads do not vanish."""

    def result(self, batch: Batch) -> Outcome:
        return batch.result()


@contextmanager
def thread_pool(backend: str, n_jobs: int | None) -> Iterator[Pool]:
    """Each thread runs a batch, so BLAS gets no threads of its own."""
    pool = ThreadPool(backend, n_jobs)
    with one_blas_thread(), pool.executor:
        yield pool
