"""Delimited text as rows of cells, and which of them is the header."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from gpuomics.errors import InputError
from gpuomics.io.text.cells import clean_row, is_numeral, is_word
from gpuomics.io.text.files import TextFile
from gpuomics.io.text.headings import heads_names

_DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", " ": "space"}
_HEAD_ROWS, _HEAD_CELLS, _SNIFFED_CHARACTERS = 100, 20_000, 5_000


class Row(NamedTuple):
    """Cells, and the line of the file on which they end."""

    line: int
    cells: list[str]


@lru_cache(maxsize=16)  # a table of labels is opened for each of its columns
def delimiter_of(text: str, among: str = "\t,;") -> str:
    """What separates the cells of some lines. A single column counts as tab-separated."""
    import clevercsv

    dialect = clevercsv.Detector().detect(text.replace("\0", ""), list(among), method="consistency")
    return str(getattr(dialect, "delimiter", "") or "\t")


def is_comment(cells: list[str]) -> bool:
    """Spreadsheets' errors, such as #N/A, are not comments."""
    return re.match(r"#(?!N/A$|[A-Z/0]+[!?]$)", cells[0]) is not None


class Lines:
    """The rows of a delimited file or of a workbook's sheet."""

    def __init__(self, path: Path, sheet: str | None = None, among: str = "\t,; ") -> None:
        self.path, self.file = path, TextFile(path, sheet)
        self.delimiter = "\t" if self.file.sheet else delimiter_of(self._opening(), among)

    @property
    def format(self) -> str:
        """In words."""
        if self.file.sheet:
            return f"workbook, sheet {self.file.sheet!r}"
        return f"{_DELIMITERS[self.delimiter]}-separated {self.file.encoding}"

    def rows(self, after: int = 0) -> Iterator[Row]:
        """Those below line `after` that are not empty."""
        with self.file.open() as text:
            yield from (row for row in self.split(text) if row.line > after)

    def split(self, lines: Iterable[str]) -> Iterator[Row]:
        """The rows that are not empty among some `lines` of this file."""
        reader = self.csv_reader(lines)
        for cells in reader:
            cells = clean_row(cells)
            if any(cells):
                yield Row(reader.line_num, cells)

    def first_rows(self, after: int = 0) -> list[Row]:
        """Enough rows to see what the table is like."""
        rows: list[Row] = []
        counted = cells = 0
        for row in self.rows(after):
            rows.append(row)
            counted, cells = counted + (not is_comment(row.cells)), cells + len(row.cells)
            if counted >= _HEAD_ROWS or (counted > 4 and cells > _HEAD_CELLS):
                break
        return rows

    def csv_reader(self, lines: Iterable[str]) -> Any:
        """Their cells as written."""
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.delimiter != " ")

    def _opening(self) -> str:
        opening = ""
        with self.file.open() as text:
            lines = (line.rstrip("\r\n") for line in text if line.strip() and line[0] != "#")
            for number, line in enumerate(islice(lines, _HEAD_ROWS)):
                opening += f"{line}\n"
                if number > 2 and len(opening) > _SNIFFED_CHARACTERS:
                    break
        return opening


class Sheet(Lines):
    """A table with a header, below any title and comments."""

    def __init__(self, path: Path, sheet: str | None = None) -> None:
        super().__init__(path, sheet)
        rows = self.first_rows()
        if all(is_comment(row.cells) for row in rows):
            raise InputError(f"{path} is empty. It needs a header, and rows below it.")
        place = _header_place(rows)
        self.above = rows[:place]
        self.start, header = rows[place]  # the rows of the table lie below line `start`
        self.head = rows[place + 1 :]
        while self.head and self.head[0].cells[0].startswith(("#!", "#q2:")):  # Perseus, QIIME
            self.start = self.head.pop(0).line
        # R's write.table leaves out the cell above the row names.
        top = [row.cells for row in self.head[:5]]
        if top and all(len(cells) > len(header) for cells in top):
            header = [""] * any(any(cells[_reach(header) :]) for cells in top) + header
        self.header = header
        self.least_width = _reach(header)  # empty columns may follow

    def body(self) -> Iterator[Row]:
        """The rows below the header."""
        return (row for row in self.rows(self.start) if not self.is_remark(row.cells))

    def is_remark(self, cells: list[str]) -> bool:
        """A comment among the rows."""
        return is_comment(cells) and len(cells) < len(self.header)

    def skip(self, count: int) -> None:
        """Leave out the first rows below the header."""
        for row in islice(self.rows(self.start), count):
            self.start = row.line
        self.head = self.first_rows(self.start)

    def ragged(self, row: Row) -> InputError:
        """The error for a row that does not fit the header."""
        fix = (
            "If the file is truncated, copy it again; if the line is a note, remove it."
            if len(row.cells) < len(self.header)
            else f"Put quotes around cells that contain a {_DELIMITERS[self.delimiter]}."
        )
        return InputError(
            f"Line {row.line} of {self.path}, which starts with {row.cells[0][:40]!r}, has "
            f"{len(row.cells)} cell(s), but the header has {len(self.header)}. {fix}"
        )


def _header_place(rows: list[Row]) -> int:
    """The first row that is about as full as the table, and is no title of a fuller header."""
    places = [place for place, row in enumerate(rows) if not is_comment(row.cells)]
    first, comment = rows[places[0]].cells, rows[places[0] - 1].cells if places[0] else [""]
    if comment[0] in ("#1.2", "#1.3") and len(places) > 1:  # GCT: the dimensions come first
        return places[1]
    if (
        len(comment) == len(first) == _filled(comment) > 1
        and not heads_names(first[0])
        and (heads_names(comment[0]) or any(map(is_numeral, first[1:])))
    ):
        return places[0] - 1  # a header that starts with #
    most = max(_filled(rows[place].cells) for place in places)
    chosen = next(
        (a for a, b in pairwise(places) if not _is_title(rows[a].cells, rows[b].cells, most)),
        places[-1],
    )
    if not heads_names(rows[chosen].cells[0]):
        # Export details can be as wide as a narrow table. An empty line sets them apart.
        for above, place in pairwise(places[:12]):
            if rows[place].line > rows[above].line + 1 and heads_names(rows[place].cells[0]):
                return max(place, chosen)
    return chosen


def _is_title(cells: list[str], below: list[str], most: int) -> bool:
    filled = _filled(cells)
    lacks_corner = not cells[0] or len(below) - 1 == len(cells) == filled
    if 2 * (filled + lacks_corner) <= most:
        return True
    if heads_names(cells[0]) or not (
        heads_names(below[0]) or all(map(is_word, filter(None, below)))
    ):
        return False
    # Above a row of words: a title, or the header of a table of labels.
    return filled + lacks_corner < _filled(below) + heads_names(below[0])


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _reach(cells: list[str]) -> int:
    return max(place for place, cell in enumerate(cells) if cell) + 1
