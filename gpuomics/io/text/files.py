"""Any file as text: unpacked, decoded, and no larger than the limits."""

import csv
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pandas.io.common import get_handle, infer_compression

from gpuomics.errors import InputError

MOST_CELLS = 2 * 10**9
MOST_TEXT_BYTES = 32 * 2**30
MOST_WORKBOOK_BYTES = 2 * 2**30
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_HEAD_BYTES = 2**20
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

csv.field_size_limit(2**31 - 1)  # MaxQuant's lists of evidence exceed the default


def require_file(path: Path) -> None:
    """Refuse a path that cannot be read as a file."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")


def require_few_cells(path: Path, cells: float) -> None:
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
        require_file(path)
        self.path = path
        self.sheet: str | None = None
        self.other_sheets: list[str] = []
        self.share_read = 1.0  # of the file as stored, by the latest `open`
        self.declared_size = 0  # what a zip archive says that it unpacks to
        if zipfile.is_zipfile(path):
            with reading_as("a zip archive", path), zipfile.ZipFile(path) as archive:
                self.declared_size = sum(member.file_size for member in archive.infolist())
        self._content = self._sheet_as_tsv(sheet) if path.suffix.lower() in WORKBOOKS else None
        self.encoding = "utf-8" if self.sheet else self._encoding()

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

    def _encoding(self) -> str:
        import chardet

        with self._unpacked() as stream:
            head = stream.read(_HEAD_BYTES)
        found = chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)
        return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"]).lower()

    @contextmanager
    def _unpacked(self) -> Iterator[io.BufferedReader]:
        with ExitStack() as stack:
            stored = stack.enter_context(
                self.path.open("rb") if self._content is None else io.BytesIO(self._content)
            )
            with reading_as("an archive of one table", self.path):
                packing = infer_compression(self.path, "infer")
                handles = get_handle(stored, "rb", compression=packing, is_text=False)
            size = self.path.stat().st_size if self._content is None else len(self._content)
            try:
                yield io.BufferedReader(
                    _Meter(self, stored, size, stack.enter_context(handles).handle), 2**16
                )
            except _DAMAGE as error:
                raise InputError(
                    f"Cannot read {self.path}: it is truncated or damaged ({error}). Copy it again."
                ) from error

    def _sheet_as_tsv(self, sheet: str | None) -> bytes:
        with reading_as("a workbook", self.path):
            from python_calamine import CalamineWorkbook

            _require_few_bytes(self.path, self.declared_size, MOST_WORKBOOK_BYTES)
            with self.path.open("rb") as file:
                workbook = CalamineWorkbook.from_filelike(file)
            names = workbook.sheet_names
            if sheet is not None and sheet not in names:
                raise InputError(f"{self.path} has no sheet {sheet!r}, only {names}.")
            self.sheet = names[0] if sheet is None else sheet
            self.other_sheets = [name for name in names if name != self.sheet]
            rows = workbook.get_sheet_by_name(self.sheet, load_merged_cells=False).to_python()
        text = io.StringIO()
        csv.writer(text, delimiter="\t").writerows(map(as_written, row) for row in rows)
        return text.getvalue().encode()


def as_written(cell: Any) -> str:
    """Typed formats store the name 7157 as the number 7157.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


class _Meter(io.RawIOBase):
    """Projects the unpacked size from what has been read, so that a refusal comes at once."""

    def __init__(self, file: TextFile, stored: Any, size: int, unpacked: Any) -> None:
        self._file, self._stored, self._size, self._unpacked = file, stored, size, unpacked
        self._count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._unpacked.readinto(buffer)
        self._count += count
        file, share = self._file, self._stored.tell() / max(self._size, 1)
        if file.declared_size and not file.sheet:  # zipfile reads far ahead
            share = self._count / file.declared_size
        file.share_read = share or 1.0
        _require_few_bytes(file.path, self._count / file.share_read, MOST_TEXT_BYTES)
        return count


def _require_few_bytes(path: Path, size: float, most: int) -> None:
    if size > most:
        raise InputError(
            f"{path} unpacks to about {size / 2**30:,.1f} GiB, and the limit for its format is "
            f"{most / 2**30:g} GiB. Keep only what you need, or save it as Parquet."
        )
