"""A Dask cluster of real processes, on loopback."""

import subprocess
import sys

from distributed import Client, WorkerPlugin

from tests.support.commands import wait_until

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class Cluster:
    """`dask scheduler` and `dask worker`, started as an administrator would."""

    def __init__(self, folder):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        self.scheduler = self._start("scheduler", "--port", "0")
        wait_until(lambda: self.file.exists() and self.file.read_text().strip().endswith("}"))
        self.client = Client(scheduler_file=self.file, set_as_default=False)

    def add_workers(self, count):
        known = set(self.client.nthreads())
        workers = [self._start("worker", "--nthreads", "1", "--no-nanny") for _ in range(count)]
        wait_until(lambda: len(set(self.client.nthreads()) - known) == count)
        return workers

    def close(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self, *words):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK, "--scheduler-file", self.file]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL))
        return self.processes[-1]


def batches_and_compilations(client):
    """What the workers have done since this was last called."""

    class Tally(WorkerPlugin):
        def setup(self, worker):
            from numba.core import event

            self.batches, self.compiled = 0, event.RecordingListener()
            event.register("numba:compile", self.compiled)

        def transition(self, key, start, finish, **details):
            self.batches += isinstance(key, tuple) and (start, finish) == ("executing", "memory")

    def read(dask_worker):
        tally = dask_worker.plugins.get("tally")
        return (tally.batches, len(tally.compiled.buffer)) if tally else (0, 0)

    counts = client.run(read).values()
    client.register_plugin(Tally(), name="tally")
    return tuple(map(sum, zip(*counts, strict=True)))
