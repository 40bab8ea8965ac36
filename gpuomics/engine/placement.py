"""Which jobs the "auto" backend keeps on the CPU, even where there is a GPU.

Backends round differently, so the choice rests on the job alone: never on a timing, the batch
size or the number of workers. Both thresholds are estimates, which no real GPU has yet checked.
"""

from gpuomics.engine.job import Job

LEAST_OPERATIONS = 2**25
"""A few cores finish fewer in the milliseconds that a job's uploads, launches and waits take."""
LEAST_THREADS = 2048
"""A GPU's thread is some fifty times slower than a core, so fewer do not beat a server's cores."""


def reason_for_cpu(job: Job) -> str | None:
    """Why `job` would gain nothing from a GPU, or None if it would gain."""
    each = job.working_bytes if job.operations is None else job.operations
    if job.count * each + job.shared_bytes + job.prepared_bytes < LEAST_OPERATIONS:
        return "the job is too small to gain from a GPU"
    if job.gpu_threads is not None and job.count * job.gpu_threads < LEAST_THREADS:
        return "the job has too few independent parts to fill a GPU"
    return None
