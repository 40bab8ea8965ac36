"""Any file as text: unpacked, decoded, and no larger than the limits."""

import csv
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pandas.io.common import get_handle, infer_compression

from gpuomics.errors import InputError

MOST_CELLS = 2 * 10**9
MOST_TEXT_BYTES = 32 * 2**30
MOST_WORKBOOK_BYTES = 2 * 2**30
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
OPENING_BYTES = 2**20  # how a file is written is judged from this much of it
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")

csv.field_size_limit(2**31 - 1)  # MaxQuant's lists of evidence exceed the default


def require_file(path: Path) -> None:
    """Refuse a path that cannot be read as a file."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")


def require_few_cells(path: object, cells: float) -> None:
    """Refuse a table that is far larger than any cohort."""
    if cells > MOST_CELLS:
        raise InputError(
            f"{path} has about {cells:,.0f} cells, and the limit is {MOST_CELLS:,}. Keep only "
            "the features and samples that you need."
        )


@contextmanager
def reading_as(kind: str, path: Path) -> Iterator[None]:
    """Libraries for binary formats raise errors of every class for a damaged file."""
    require_file(path)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(f"Reading {path} needs a library: pip install {error.name}") from error
    except Exception as error:
        raise InputError(
            f"Cannot read {path} as {kind} ({error}). If it is truncated or damaged, copy it "
            "again; if it is of another format, correct its extension."
        ) from error


class TextFile:
    """A text file, packed or not, or a workbook's sheet as TSV. It can be opened many times."""

    def __init__(self, path: Path, sheet: str | None = None) -> None:
        import chardet

        require_file(path)
        self.path, self.sheets = path, list[str]()
        self.size = 0.0  # in bytes once unpacked, projected from as much as has been read
        self._packing = "gzip" if path.suffix == ".bgz" else infer_compression(path, "infer")
        self._tsv = self._sheet_as_tsv(sheet) if path.suffix.lower() in WORKBOOKS else b""
        with self._unpacked() as stream:
            opening = stream.read(OPENING_BYTES)
        found = chardet.detect(opening, max_bytes=OPENING_BYTES, include_encodings=_ENCODINGS)
        known = found["encoding"] not in (None, "ascii") and not self.sheets
        self.encoding = str(found["encoding"]).lower() if known else "utf-8"
        self.opening = opening.decode(self.encoding, "ignore")

    @contextmanager
    def open(self) -> Iterator[io.TextIOWrapper]:
        """Failures in the block name the file."""
        try:
            with self._unpacked() as stream:
                yield io.TextIOWrapper(stream, self.encoding, newline="")
        except UnicodeDecodeError as error:
            around = error.object[max(0, error.start - 20) : error.end + 20]
            raise InputError(
                f"{self.path} is not {self.encoding} text throughout, as in {around!r}. Save it "
                "as TSV or CSV in UTF-8."
            ) from error

    def for_arrow(self) -> pa.NativeFile:
        """The text in UTF-8, in a file or in memory that Arrow owns.

        Arrow's threads may let go of their input while Python shuts down. If Python owns that
        input, the process aborts.
        """
        if self.encoding.startswith("utf-8") and not (self._packing or self.sheets):
            return pa.OSFile(str(self.path))
        copy = pa.BufferOutputStream()
        with self.open() as text:
            while block := text.read(OPENING_BYTES):
                copy.write(block.encode())
        return pa.BufferReader(copy.getvalue())

    @contextmanager
    def _unpacked(self) -> Iterator[io.BufferedReader]:
        with io.BytesIO(self._tsv) if self.sheets else self.path.open("rb") as stored:
            with reading_as("an archive of one table", self.path):
                handles = get_handle(stored, "rb", compression=self._packing, is_text=False)
                declared = len(self._tsv) or _declared_size(self.path)
            try:
                with handles:
                    yield io.BufferedReader(_Meter(self, declared, stored, handles.handle), 2**16)
            except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
                raise InputError(
                    f"Cannot read {self.path}: it is truncated or damaged ({error}). Copy it again."
                ) from error

    def _sheet_as_tsv(self, sheet: str | None) -> bytes:
        with reading_as("a workbook", self.path), self.path.open("rb") as file:
            from python_calamine import CalamineWorkbook

            _require_few_bytes(self.path, _declared_size(self.path), MOST_WORKBOOK_BYTES)
            workbook = CalamineWorkbook.from_filelike(file)
            if sheet not in (None, *workbook.sheet_names):
                raise InputError(f"{self.path} has no sheet {sheet!r}: {workbook.sheet_names}.")
            self.sheets = sorted(workbook.sheet_names, key=lambda name: name != sheet)  # ours first
            rows = workbook.get_sheet_by_name(self.sheets[0], load_merged_cells=False).to_python()
        text = io.StringIO()
        csv.writer(text, delimiter="\t").writerows(map(as_written, row) for row in rows)
        return text.getvalue().encode()


def as_written(cell: Any) -> str:
    """Typed formats store the name 7157 as the number 7157.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


class _Meter(io.RawIOBase):
    """Projects the unpacked size from what has been read, so that a refusal comes at once."""

    def __init__(self, file: TextFile, declared: int, stored: Any, unpacked: Any) -> None:
        self._file, self._declared, self._stored, self._unpacked = file, declared, stored, unpacked
        self._count, self._stored_size = 0, file.path.stat().st_size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._unpacked.readinto(buffer)
        self._count += count
        projected = self._count * self._stored_size / max(self._stored.tell(), 1)
        self._file.size = self._declared or projected
        _require_few_bytes(self._file.path, self._file.size, MOST_TEXT_BYTES)
        return count


def _declared_size(path: Path) -> int:
    """What a zip archive says that it unpacks to; 0 for any other file."""
    if not zipfile.is_zipfile(path):
        return 0
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _require_few_bytes(path: Path, size: float, most: int) -> None:
    if size > most:
        raise InputError(
            f"{path} unpacks to about {size / 2**30:,.1f} GiB, and the limit for its format is "
            f"{most / 2**30:g} GiB. Keep only what you need, or save it as Parquet."
        )
