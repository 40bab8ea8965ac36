"""Versioned arrays and JSON in one `.npz` file, written atomically. Never a pickle."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from gpuomics.errors import InputError
from gpuomics.version import __version__

FORMAT_VERSION = 2
_HEADER = "header"


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_archive(path: Path, content: Mapping[str, Any], durable: bool = True) -> None:
    """Store nested dictionaries of arrays and JSON values; `durable` waits for the disk."""
    arrays: dict[str, Any] = {}
    header = {
        "format": FORMAT_VERSION,
        "written_by": f"gpuomics {__version__}",
        "content": _set_aside(content, "content", arrays),
    }
    arrays[_HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with atomic_file(path) as file:
        np.savez(file, **arrays)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def _set_aside(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """Not a closure, which by calling itself would keep `arrays` until the collector runs."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"__array__": name}
    if isinstance(value, Mapping):
        return {key: _set_aside(part, f"{name}/{key}", arrays) for key, part in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def read_archive(path: Path) -> dict[str, Any]:
    """What `write_archive` stored. Zip checksums reveal a torn or damaged file."""
    with path.open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(
                archive[_HEADER].tobytes(),
                object_hook=lambda item: (
                    archive[item["__array__"]] if "__array__" in item else item
                ),
            )
            newer, content = header["format"] > FORMAT_VERSION, dict(header["content"])
        except (
            zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError
        ) as error:  # fmt: skip
            raise InputError(
                f"{path} is damaged, or was not written by gpuomics ({error}). "
                "Copy or create it again."
            ) from error
    if newer:
        raise InputError(f"{path} was written by {header['written_by']}. Upgrade to open it.")
    return content
