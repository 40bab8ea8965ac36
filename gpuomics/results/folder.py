"""The folder that a command writes to. Its results are replaced all together or not at all."""

import hashlib
import json
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gpuomics.errors import InputError

RUN_RECORD = "run.json"
_ALWAYS_WRITTEN = (RUN_RECORD, "summary.json", "report.html")


class ResultFolder:
    """An output folder, locked for one command."""

    def __init__(self, path: Path, command: str, inputs: Iterable[Path]) -> None:
        self.path, self._command = path, command
        self._inputs = {file.resolve() for file in inputs}
        self._work = path / ".gpuomics"
        self.checkpoints = self._work / "checkpoints"
        self._draft, self._ready = self._work / "draft", self._work / "ready"

    def earlier_record(self) -> dict[str, Any]:
        """The `run.json` of the results that the folder holds, if gpuomics wrote one."""
        with suppress(OSError, ValueError):
            record = json.loads((self.path / RUN_RECORD).read_text("utf-8"))
            if isinstance(record, dict) and record.get("program") == "gpuomics":
                return record
        return {}

    def holds(self, request: Any) -> bool:
        """Whether all the results of `request` are here."""
        same = self.earlier_record().get("request") == self._digest(request)
        return same and all((self.path / name).exists() for name in self._earlier_files())

    def publish(
        self, writers: Mapping[str, Callable[[Path], Any]], record: dict[str, Any], request: Any
    ) -> None:
        """Write every file aside, and only then move them in. `record` becomes `run.json`."""
        self._refuse_to_replace(writers)
        shutil.rmtree(self._draft, ignore_errors=True)
        self._draft.mkdir(parents=True)
        try:
            for name, write in writers.items():
                write(self._draft / name)
            own = {"program": "gpuomics", "command": self._command, "files": sorted(writers)}
            write_json(own | record | {"request": self._digest(request)}, self._draft / RUN_RECORD)
            for file in self._draft.iterdir():
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            self._draft.rename(self._ready)
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)
        self._move_in()
        shutil.rmtree(self._work)

    def _digest(self, request: Any) -> str:
        return hashlib.sha256(json.dumps(as_json([self._command, request])).encode()).hexdigest()

    def _move_in(self) -> None:
        """Safe to repeat after an interruption: the new run record moves last."""
        if (self._ready / RUN_RECORD).exists():
            names = json.loads((self._ready / RUN_RECORD).read_text("utf-8"))["files"]
            for name in self._earlier_files() - {*names, RUN_RECORD}:
                (self.path / name).unlink(missing_ok=True)
            for name in [*names, RUN_RECORD]:
                if (self._ready / name).exists():
                    (self._ready / name).replace(self.path / name)
        shutil.rmtree(self._ready, ignore_errors=True)

    def _earlier_files(self) -> set[str]:
        record = self.earlier_record()
        return {RUN_RECORD, *(Path(name).name for name in record["files"])} if record else set()

    def _refuse_to_replace(self, names: Iterable[str]) -> None:
        """Only what the same command wrote earlier may be replaced."""
        command, earlier = (
            self.earlier_record().get("command", self._command),
            self._earlier_files(),
        )
        if command != self._command:
            raise InputError(
                f"{self.path} holds the results of `gpuomics {command}`. Choose another folder."
            )
        for name in sorted({*names, *earlier}):
            file = self.path / name
            if file.resolve() in self._inputs or (file.exists() and name not in earlier):
                kind = "is an input" if name in earlier else "was not written by gpuomics"
                raise InputError(
                    f"{file} {kind}, and would be replaced. Move it, or choose another folder."
                )


@contextmanager
def result_folder(
    path: Path, command: str, inputs: Iterable[Path], expected: Iterable[str]
) -> Iterator[ResultFolder]:
    """Lock `path`, and check before any work is done that the `expected` files may be written."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Results need a folder.")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".gpuomics.lock", timeout=0)
    try:
        if _has_locks(path):
            lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {path}. Wait, or choose another folder."
        ) from None
    try:
        folder = ResultFolder(path, command, inputs)
        folder._move_in()
        folder._refuse_to_replace([*_ALWAYS_WRITTEN, *expected])
        try:
            yield folder
        except BaseException as error:
            if any(folder.checkpoints.glob("*/*.npz")):
                error.add_note("Finished batches are kept: the same command continues from them.")
            raise
    finally:
        lock.release()


def _has_locks(folder: Path) -> bool:
    """NFS and Lustre may have none. A marker file is no substitute: it outlives a killed run."""
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as trial:
        try:
            fcntl.flock(trial, fcntl.LOCK_EX)
        except OSError:
            return False
    return True


def write_json(content: Any, path: Path) -> None:
    """Strict JSON: NaN becomes null."""
    path.write_text(json.dumps(as_json(content), indent=2, allow_nan=False) + "\n", "utf-8")


def as_json(value: Any) -> Any:
    """`value` as it reads back from `write_json`."""
    if isinstance(value, Mapping):
        return {str(key): as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(part) for part in value]
    if isinstance(value, Path):
        return str(value)
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def sha256_of(path: Path) -> str:
    """The hash that `run.json` records for an input."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
