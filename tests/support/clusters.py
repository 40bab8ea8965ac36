"""A Dask cluster of real processes, on loopback."""

import subprocess
import sys

from distributed import Client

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
