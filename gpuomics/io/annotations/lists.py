"""Lists of names, and maps from old names to new."""

from collections.abc import Callable, Iterable

from gpuomics.errors import InputError
from gpuomics.io.settings import Settings
from gpuomics.io.sources import InMemory, Source
from gpuomics.io.text.cells import NO_NAME, is_missing, is_row_count, is_word
from gpuomics.io.text.headings import heads_names, place_of
from gpuomics.io.text.sheet import Lines, Row, is_comment
from gpuomics.io.text.table import read_table

Rename = Callable[[list[str]], list[str]]


def read_names(path: Source, settings: Settings | None = None) -> list[str]:
    """The first cell of each line, or all cells of a single line, without repeats."""
    if isinstance(path, InMemory):
        return _distinct(read_table(path).iloc[:, 0].tolist(), path)
    settings = settings or Settings()
    lines = Lines(path, settings.sheet, among="\t,;")
    rows = [row for row in lines.rows() if not is_comment(row.cells)]
    if len(rows) > 1 and all(len(row.cells) == 1 and " " in row.cells[0] for row in rows[1:]):
        # Names hold spaces too, so only the marks of R's write.table make them separators.
        split = [r for r in Lines(path, settings.sheet, " ").rows() if not is_comment(r.cells)]
        quoted = rows[0].cells[0].partition(" ")[2].startswith('"')
        if quoted or _lacks_corner([row.cells for row in split]):
            rows = split
    # A title is set apart by an empty line; a heading says what follows.
    if len(rows) > 1 and " " in rows[0].cells[0] and rows[1].line > rows[0].line + 1:
        rows = rows[1:]
    cells = [row.cells for row in rows]
    if len(cells) > 1 and lines.delimiter != ";" and _lacks_corner(cells):
        cells[0] = ["", *cells[0]]
    place = place_of(settings.id_column, cells[0], path) if settings.id_column and cells else 0
    headed = bool(cells) and (settings.id_column is not None or heads_names(cells[0][0]))
    if not headed and len(cells) > 1 and cells[0][1:]:
        headed = not cells[0][0]
        place = int(_are_row_numbers(cells[headed:], headed))
    if len(cells) == 1 and not headed:
        names = cells[0]
    elif lines.delimiter == ";" and not headed:  # protein groups
        names = [";".join(filter(None, row)) for row in cells]
    else:
        names = [row[place] for row in cells[headed:] if place < len(row)]
    return _distinct(names, path)


def _distinct(names: list[str], path: Source) -> list[str]:
    if not any(names):
        raise InputError(f"{path} lists no names. Put one on each line.")
    return list(dict.fromkeys(filter(None, names)))


def _lacks_corner(rows: list[list[str]]) -> bool:
    """R's write.table leaves out the cell above the row names."""
    header, *body = rows
    numbered = not header[0].isdigit() and all(row[0].isdigit() for row in body)
    is_r = header == ["x"] or numbered
    return is_r and all(len(row) == len(header) + 1 and row[-1] for row in body)


def _are_row_numbers(rows: list[list[str]], headed: bool) -> bool:
    """A subset's have gaps, and then only the names beside them tell them from Entrez IDs."""
    first, second = [row[0] for row in rows], ["".join(row[1:2]) for row in rows]
    subset = headed and all(map(str.isdigit, first)) and all(map(is_word, second))
    return all(second) and (is_row_count(first) or subset)


def read_name_map(path: Source, sheet: str | None = None) -> dict[str, list[str]]:
    """For each name in the first column, the names beside it in the second."""
    pairs: dict[str, dict[str, None]] = {}
    for _, (old, *rest) in rows_of(path, sheet):
        if old and rest and rest[0].lower() not in NO_NAME and not is_comment([old]):
            pairs.setdefault(old, {})[rest[0]] = None
    if not pairs:
        raise InputError(f"{path} needs two columns: the names in your files, and their new names.")
    return {old: list(new) for old, new in pairs.items()}


def read_identifiers(path: Source, rename: Rename = list) -> list[str]:
    """Every cell of a list or table, which may name each protein in several ways."""
    cells = (cell for row in rows_of(path) if not is_comment(row.cells) for cell in row.cells)
    names = list(dict.fromkeys(cell for cell in cells if cell and not is_missing(cell)))
    return _distinct(rename(names), path)


def rows_of(path: Source, sheet: str | None = None) -> Iterable[Row]:
    """The rows of a file, with its header if it has one; or those of a table in memory."""
    if isinstance(path, InMemory):
        return [Row(*row) for row in enumerate(read_table(path).to_numpy().tolist(), 1)]
    return Lines(path, sheet).rows()
