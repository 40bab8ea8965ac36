"""Delimited text as rows of cells, and which of them is the header."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from gpuomics.errors import InputError
from gpuomics.io.text.cells import clean_row, is_comment, is_numeral, is_word
from gpuomics.io.text.files import TextFile, require_few_cells
from gpuomics.io.text.headings import heads_names

_DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", " ": "space"}
_HEAD_ROWS, _HEAD_CELLS, _SNIFFED_CHARACTERS = 100, 2_000, 2_000
_TABLE_LINE = re.compile(r"[^\r\n]+")
_R_QUOTES = re.compile(r'\A"?x"?\s*\n\S+ |^"[^"\n]+" \S', re.MULTILINE)


class Row(NamedTuple):
    """Cells, and the line of the file on which they end."""

    line: int
    cells: list[str]


class Sheet:
    """The table in a delimited file or a workbook's sheet, below any title and comments.

    Names may hold spaces, so with `spaces=False` those separate cells only as R writes them.
    """

    def __init__(self, path: Path, sheet: str | None = None, spaces: bool = True) -> None:
        self.path, self.file = path, TextFile(path, sheet)
        if self.file.sheets:
            self.delimiter, self.format = "\t", f"workbook, sheet {self.file.sheets[0]!r}"
        else:
            self.delimiter = _delimiter(self.file.opening, spaces)
            self.format = f"{_DELIMITERS[self.delimiter]}-separated {self.file.encoding}"
        rows = self._first_rows()
        if all(is_comment(row.cells) for row in rows):
            raise InputError(f"{path} is empty. It needs a header, and rows below it.")
        place = _header_place(rows)
        self.above, self.head = rows[:place], rows[place + 1 :]
        self.start, self.header = rows[place]  # the rows of the table lie below line `start`
        self.types: list[str] = []  # the line below the header that gives each column's type
        while self.head and self.head[0].cells[0].startswith(("#!", "#q2:")):  # Perseus, QIIME
            self.types = self.types or self.head[0].cells
            self.skip()
        # R's write.table leaves out the cell above the row names.
        top = [row.cells for row in self.head[:5]]
        if top and all(len(cells) > len(self.header) for cells in top):
            self.header = [""] * (max(map(_reach, top)) > _reach(self.header)) + self.header
        self.reach = _reach(self.header)  # empty columns may follow
        share = min(len(self.file.opening) / self.file.size, 1)
        require_few_cells(path, self.file.opening.count(self.delimiter) / share)

    def rows(self, after: int = 0) -> Iterator[Row]:
        """Those below line `after` that are not empty."""
        with self.file.open() as text:
            padded = self.delimiter != " "
            reader = csv.reader(text, delimiter=self.delimiter, skipinitialspace=padded)
            for cells in map(clean_row, reader):
                if reader.line_num > after and any(cells):
                    yield Row(reader.line_num, cells)

    def body(self, least: int) -> Iterator[Row]:
        """The rows below the header, as wide as it is. They may end after `least` cells.

        Some programs leave out the empty cells at the end of a row, but not in the last row alone.
        """
        width, short = len(self.header), []
        for row in self.rows(self.start):
            if len(row.cells) < width and is_comment(row.cells):
                continue
            if len(row.cells) < least or any(row.cells[width:]):
                raise self._ragged(row)
            if len(row.cells) < self.reach:
                short.append(row.line)
            yield Row(row.line, (row.cells + [""] * width)[:width])
        if len(self.head) > 2 and short == [row.line]:
            raise self._ragged(row)

    def skip(self) -> None:
        """Leave out the first row below the header."""
        self.start = self.head.pop(0).line
        self.head = self.head or self._first_rows(self.start)

    def _first_rows(self, after: int = 0) -> list[Row]:
        """Enough rows to see what the table is like."""
        rows, widths = [], []
        for row in self.rows(after):
            rows.append(row)
            if not is_comment(row.cells):
                widths.append(len(row.cells))
            if len(widths) >= _HEAD_ROWS or (len(widths) > 6 and sum(widths) > _HEAD_CELLS):
                break
        return rows

    def _ragged(self, row: Row) -> InputError:
        fix = (
            "If the file is truncated, copy it again; if the line is a note, remove it."
            if len(row.cells) < len(self.header)
            else f"Put quotes around cells that contain a {_DELIMITERS[self.delimiter]}."
        )
        return InputError(
            f"Line {row.line} of {self.path}, which starts with {row.cells[0][:40]!r}, has "
            f"{len(row.cells)} cell(s), but the header has {len(self.header)}. {fix}"
        )


def _delimiter(opening: str, spaces: bool) -> str:
    """What separates the cells. A single column counts as tab-separated."""
    text = ""
    lines = (line[0] for line in _TABLE_LINE.finditer(opening) if not is_comment([line[0]]))
    for number, line in enumerate(islice(filter(str.strip, lines), _HEAD_ROWS)):
        text += line.replace("\0", "") + "\n"
        if number > 2 and len(text) > _SNIFFED_CHARACTERS:
            break
    marks = _DELIMITERS if spaces or _R_QUOTES.search(text) else "\t,;"
    among = [mark for mark in marks if mark in text]
    if among in ([], ["\t"]):
        return "\t"
    import clevercsv

    dialect = clevercsv.Detector().detect(text, among, method="consistency")
    return str(getattr(dialect, "delimiter", "") or "\t")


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
    if most == 2 and len(places) > 2 and _filled(first) == 1 and first[0]:
        # A title above two columns looks like R's header of one, unless the true header follows.
        second, third = (rows[place].cells for place in places[1:3])
        if (
            _filled(second) == 2
            and all(map(is_word, second[:2]))
            and any(map(is_numeral, third[1:]))
        ):
            return places[1]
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
