"""What the reader makes of some files, in words."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.annotations.labels import by_sample, sample_column
from gpuomics.io.matrix.layouts import is_annotation, layout_of
from gpuomics.io.reader import ExpectedInputs, Reader
from gpuomics.io.text.cells import MISSING, is_word
from gpuomics.io.text.headings import heading_key, heads_names, heads_samples
from gpuomics.io.text.sheet import Sheet
from gpuomics.io.text.table import read_table
from gpuomics.tables.align import likely_cause, match_samples
from gpuomics.tables.arrays import to_host
from gpuomics.tables.logarithms import TRANSFORMS, scale_of
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples, positions

_NONE = pd.Index([])


class Section(NamedTuple):
    """About one file, or a pair of them."""

    title: str
    facts: list[tuple[str, str]]
    failed: bool = False


def inspect_files(paths: Sequence[Path], reader: Reader) -> Iterator[Section]:
    """Each file, and then what each pair shares. A bad file does not stop the others."""
    kinds, understood = {}, []
    for path in paths:
        try:
            kind, text_format = _kind(path, reader)
            if kind == "matrix":
                reader.parsed(path)
            kinds[path] = kind, text_format
        except InputError as error:
            yield Section(str(path), [("error", str(error))], failed=True)
    matrices = {str(path): path for path, (kind, _) in kinds.items() if kind == "matrix"}
    reader.expected = ExpectedInputs(matrices)
    for path in sorted(kinds, key=lambda path: kinds[path][0] != "matrix"):
        kind, text_format = kinds[path]
        try:
            if kind == "matrix":
                names, facts = _matrix(path, reader)
            else:
                names, facts = (_list if kind == "list" else _table)(path, reader)
                facts.insert(0, ("format", f"{kind} ({text_format})"))
        except InputError as error:
            matrices.pop(str(path), None)
            yield Section(str(path), [("error", str(error))], failed=True)
        else:
            understood.append(names)
            yield Section(str(path), facts)
    for left, right in combinations(understood, 2):
        if facts := list(_overlap(left, right)):
            yield Section(f"{left.source} and {right.source}", facts)


def _kind(path: Path, reader: Reader) -> tuple[str, str]:
    """A matrix, a list, or a table such as one of labels; and the format of its text."""
    if path.suffix.lower() in (".parquet", ".h5ad"):
        return "matrix", ""
    sheet = Sheet(path, reader.settings_for(path).sheet)
    header, corner = sheet.header, heading_key(sheet.header[0])
    if sheet.least_width == 1:
        return "list", sheet.format
    places = [place for place in range(1, len(header)) if not is_annotation(header[place])]
    cells = [row.cells[k] for row in sheet.head for k in places if k < len(row.cells)]
    share = sum(map(is_word, cells)) / max(len(cells), 1)
    if "variantclassification" in map(heading_key, header):
        is_table = True
    elif heads_samples(corner) or corner == "attribname":
        is_table = share > 0.05
    else:
        known = layout_of(header) or any(row.cells[0][:3] == "#1." for row in sheet.above)
        is_table = not known and (share > 0.5 or not places)
    return "table" if is_table else "matrix", sheet.format


def _matrix(path: Path, reader: Reader) -> tuple[Matrix, list[tuple[str, str]]]:
    matrix = reader.matrix(path)
    loaded, values = reader.files[path], to_host(matrix.values)
    scale = "log" if reader.recipes[path].scale else scale_of(matrix, loaded.raw_scale)
    outcome = TRANSFORMS.get(scale, "refused without --scale")
    known = values[~np.isnan(values)]
    spread = "from {:.6g} to {:.6g}, median {:.6g}".format
    facts = [
        ("format", f"matrix, {loaded.format}"),
        ("samples", _some(matrix.samples)),
        ("features", _some(matrix.features)),
        ("values", spread(known.min(), known.max(), np.median(known)) if len(known) else "none"),
        ("missing", f"{1 - len(known) / values.size:.1%}"),
        ("scale", f"{scale}; where logarithms are expected, {outcome}"),
    ]
    return matrix, facts + [("note", remark) for remark in loaded.remarks()]


def _list(path: Path, reader: Reader) -> tuple[Matrix, list[tuple[str, str]]]:
    names = pd.Index(reader.names(path))
    return _names_only(path, _NONE, names), [("names", _some(names))]


def _table(path: Path, reader: Reader) -> tuple[Matrix, list[tuple[str, str]]]:
    table = by_sample(read_table(path, reader.settings_for(path).sheet))
    known = [name for loaded in reader.files.values() for name in loaded.matrix.samples]
    count_known = partial(reader.count_known, known)
    place = sample_column(table, count_known)
    names = reader.sample_names(table.iloc[:, place].unique())
    facts = [
        ("rows", f"{len(table):,}, named by {table.columns[place]!r}: {examples(names)}"),
        ("columns", f"{table.shape[1]:,}: {examples(table.columns, 60)}"),
        ("missing", f"{table.isin(MISSING).to_numpy().sum() / max(table.size, 1):.1%}"),
    ]
    heading = table.columns[place]
    of_samples = heads_samples(heading) or not heads_names(heading) or count_known(names)
    sides = (
        (names, _NONE) if of_samples else (_NONE, pd.Index(reader.feature_names(names)).unique())
    )
    return _names_only(path, *sides), facts


def _names_only(path: Path, samples: pd.Index, features: pd.Index) -> Matrix:
    return Matrix(np.empty((len(samples), len(features))), samples, features, str(path))


def _overlap(left: Matrix, right: Matrix) -> Iterator[tuple[str, str]]:
    if len(left.samples) and len(right.samples):
        places, inexact, ambiguous = match_samples(left.samples, right.samples)
        yield from _shared("samples", places, left.samples, right.samples)
        for difference, pairs in inexact.items():
            yield "note", f"{len(pairs):,} match apart from {difference}: {examples(pairs[0])}"
        if (places < 0).all():
            yield "note", likely_cause(left, right)
        elif ambiguous:
            yield "note", f"No safe match (use --sample-map) for {_some(sorted(ambiguous))}"
    if len(left.features) and len(right.features):
        places = positions(left.features, right.features)
        yield from _shared("features", places, left.features, right.features)
        if (places < 0).all():
            yield "note", "They seem to use different kinds of identifier; --id-map translates."


def _shared(
    kind: str, places: np.ndarray, left: pd.Index, right: pd.Index
) -> Iterator[tuple[str, str]]:
    yield kind, f"{int((places >= 0).sum()):,} shared"
    for side, names in (("first", left[places < 0]), ("second", right.delete(places[places >= 0]))):
        if len(names):
            yield "", f"only in the {side}, {_some(names)}"


def _some(names: Sequence[str]) -> str:
    return f"{len(names):,}: {examples(names[:4])}"
