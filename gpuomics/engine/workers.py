"""What a worker says about itself, and the memory that this leaves for batches."""

import os
import socket
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from gpuomics.backend import get_backend
from gpuomics.backend.estimators import library_for
from gpuomics.engine.context import Record, RunSettings
from gpuomics.engine.job import Job
from gpuomics.engine.resources import (
    UNLIMITED,
    allocation,
    format_bytes,
    host_memory_limit,
    resident_bytes,
)
from gpuomics.errors import ResourceError

RESERVE = 192 * 2**20
"""Kept free in each process, for compiling and for what the allocator holds back."""
LEAST_RESERVE = 16 * 2**20
USABLE_SHARE_OF_DEVICE = 0.8
CPU_BATCH_BYTES = 128 * 2**20
"""On a CPU, larger batches are no faster."""


@dataclass(frozen=True)
class Worker:
    """A process that runs batches."""

    backend: str
    device: str
    reason: str
    library: str
    host: str
    threads: int
    allocation: str
    host_limit: int  # shared with the allocation's other workers
    own_limit: int | None
    process: int
    resident: int
    device_free: int | None


def describe_worker(backend_name: str, threads: int, own_limit: int | None = None) -> Worker:
    """Prove this process's backend, and take stock of its memory."""
    backend = get_backend(backend_name)
    backend.prove()
    return Worker(
        backend=backend.name,
        device=backend.device,
        reason=backend.reason,
        library=library_for(backend),
        host=socket.gethostname(),
        threads=threads,
        allocation=allocation(),
        host_limit=host_memory_limit(),
        own_limit=own_limit,
        process=os.getpid(),
        resident=resident_bytes(),
        device_free=backend.free_device_memory(),
    )


class Budget(NamedTuple):
    """How a job fits."""

    largest_batch: int
    least_bytes: int  # on this machine, with batches of one item


def fit_in_memory(
    job: Job, workers: list[Worker], in_process: bool, context: RunSettings, record: Record
) -> Budget:
    """Size batches for the tightest worker, or refuse the job with the figure that it needs.

    The context's limit applies to each GPU if workers have one, and otherwise to each allocation.
    """

    def with_reserve(host: str, process: int, resident: int) -> int:
        """A run's later jobs may have used the reserve up; asking again would refuse them late."""
        first = record.first_resident.setdefault((host, process), resident)
        return max(first + RESERVE, resident + LEAST_RESERVE)

    here, on_gpus = allocation(), workers[0].device_free is not None
    shared, limit = job.shared_bytes, context.memory_limit
    taken = Counter({here: job.count * job.result_bytes + context.later_bytes})
    per_item: Counter[str] = Counter()
    limits = {here: ("this machine", host_memory_limit())}
    if not in_process:
        # A local scheduler keeps the shared data too.
        taken[here] += with_reserve("client", 0, resident_bytes()) + 2 * shared
    spaces = []
    for worker in workers:
        own = with_reserve(worker.host, worker.process, worker.resident)
        own += 0 if in_process else shared
        limits.setdefault(worker.allocation, (worker.host, worker.host_limit))
        threads = min(worker.threads, job.count)
        working = threads * job.working_bytes
        if worker.device_free is not None:
            room = min(int(worker.device_free * USABLE_SHARE_OF_DEVICE), limit or UNLIMITED)
            spaces.append((f"the {worker.device}", room, shared + job.prepared_bytes, working))
            working = threads * job.result_bytes
        else:
            own += job.prepared_bytes
        if worker.own_limit:
            spaces.append((f"a worker on {worker.host}", worker.own_limit, own, working))
        taken[worker.allocation] += own
        per_item[worker.allocation] += working
    for key, (place, host_limit) in limits.items():
        room = limit if limit is not None and not on_gpus else host_limit
        spaces.append((place, room, taken[key], per_item[key]))

    for place, room, fixed, each in spaces:
        if fixed + each > room:
            raise ResourceError(
                f"{job.count:,} {job.name} need at least {format_bytes(fixed + each)} of memory on "
                f"{place}, and the limit is {format_bytes(room)}. Raise the memory limit, or use "
                "fewer jobs or targets."
            )
    # Half the spare room: a finished batch's arrays linger while the next one starts.
    largest = min((room - fixed) // (2 * each or 1) for _, room, fixed, each in spaces)
    if not on_gpus:
        largest = min(largest, CPU_BATCH_BYTES // (job.working_bytes or 1))
    return Budget(max(1, largest), taken[here] + per_item[here])
