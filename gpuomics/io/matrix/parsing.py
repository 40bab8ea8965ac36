"""From a file in any known layout to a matrix, with its names as they were written."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.matrix.columns import Columns, ParquetColumns, TextColumns
from gpuomics.io.matrix.h5ad import read_h5ad
from gpuomics.io.matrix.in_memory import from_memory
from gpuomics.io.matrix.layouts import (
    Layout,
    is_annotation,
    layout_of,
    lone_quantity,
    quantities_in,
    run_names,
)
from gpuomics.io.matrix.orientation import is_known_gene
from gpuomics.io.settings import Loaded, Settings
from gpuomics.io.sources import InMemory, Source
from gpuomics.io.text.cells import is_numeral, is_row_count, is_word
from gpuomics.io.text.files import require_few_cells
from gpuomics.io.text.headings import heading_key, heads_features, heads_names, place_of
from gpuomics.tables.arrays import namespace, to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import examples

FileColumns: TypeAlias = TextColumns | ParquetColumns

_RAW_SCALES = {"spectral-count": "counts", "ratio": "ratios"}


def parse_matrix(path: Source, settings: Settings, on_gpu: bool = False) -> Loaded:
    """The file's rows become features, unless its format says otherwise."""
    if isinstance(path, InMemory):
        loaded = from_memory(path, settings)
    elif path.suffix.lower() == ".h5ad":
        loaded = read_h5ad(path, settings)
    elif path.suffix.lower() == ".parquet":
        loaded = _from_columns(path, ParquetColumns(path, on_gpu), settings)
    else:
        loaded = _from_text(path, settings)
    zeros = settings.zeros or (
        "missing" if loaded.raw_scale in ("intensities", "ratios") else "values"
    )
    values = loaded.matrix.values
    if zeros == "missing" and (count := int((values == 0).sum())):
        values = namespace(values).where(values == 0, np.nan, values)
        loaded.matrix = replace(loaded.matrix, values=values)
        loaded.notes.append(f"{count:,} zero(s) were read as missing.")
    return loaded


def _from_text(path: Path, settings: Settings) -> Loaded:
    source = TextColumns(path, settings)
    others = source.sheet.file.other_sheets if settings.sheet is None else []
    notes = [
        f"The first sheet was read. For another ({examples(others)}), use --per-file FILE "
        "sheet=NAME."
    ] * bool(others)
    try:
        loaded = _from_columns(path, source, settings)
    except InputError as error:
        raise InputError(" ".join([str(error), *notes])) from error
    loaded.notes += notes
    return loaded


def _from_columns(path: Path, source: FileColumns, settings: Settings) -> Loaded:
    header, layout = source.header, layout_of(source.header)
    keys = {heading_key(heading): place for place, heading in reversed(list(enumerate(header)))}
    if "variantclassification" in keys:
        raise InputError(f"{path} is a table of mutations (MAF), not a matrix of abundances.")
    gct = _gct_shape(source)
    if gct:
        layout, names = Layout(f"GCT {gct[0]}"), [0]
    elif layout:
        names = [keys[key] for key in layout.names if key in keys]
    else:
        layout, names = Layout(""), [] if settings.id_column else [_name_column(path, source)]
    chosen = [place_of(settings.id_column, header, path)] if settings.id_column else names
    flags = [(keys[key], pattern, why) for key, pattern, why in layout.flags if key in keys]
    runs = [keys[key] for key in layout.runs if key in keys][:1]
    texts = list(dict.fromkeys([*chosen, *names, *(flag[0] for flag in flags), *runs]))

    quantity, samples, notes = _sample_columns(path, header, layout, settings)
    ignored = {place_of(c.strip(), header, path) for c in (settings.ignore or "").split(",") if c}
    ignored |= {*texts, *range(gct[3] + 1 if gct else not header[0])}
    if not any(any(map(is_numeral, source.first_cells(k))) for k in samples.keys() - ignored):
        samples = dict(sorted((samples | lone_quantity(header)).items()))
    if isinstance(source, TextColumns):
        source.trimmed_rows = bool(layout.quantities)  # as some versions of MaxQuant write them
    columns = source.read(texts, [place for place in samples if place not in ignored])
    headings = [samples[place] for place in columns.numbers]
    features = _first_given([columns.texts[place] for place in chosen])
    if not (headings and features):
        raise InputError(
            f"{path} holds no values. It needs a header of sample names, and a row of numbers per "
            f"feature. Its header was read as {examples(header, 5)}."
        )
    if gct and (len(features), sum(map(bool, headings))) != gct[1:3] and not settings.ignore:
        raise InputError(
            f"{path} announces {gct[1]:,} rows of {gct[2]:,} samples, but has {len(features):,} of "
            f"{len(headings):,}. If it is truncated, copy it again; otherwise correct its line 2."
        )
    loaded = Loaded(
        Matrix(columns.values, pd.Index(run_names(headings)), pd.Index(features), str(path)),
        f"{layout.name} ({source.format})" if layout.name else source.format,
        corner=header[chosen[0]],
        oriented=bool(layout.quantities or gct),
        quantity=quantity,
        raw_scale=_RAW_SCALES.get(quantity or "", layout.raw_scale),
        notes=notes,
    )
    # What a known layout declares as annotation is no news.
    unused = samples.keys() - ignored if layout.name else set(range(len(header))) - set(chosen)
    annotation = [header[k] for k in sorted(unused - set(columns.numbers)) if header[k]]
    loaded.drop("column", annotation, "annotation, not a sample")
    kept = _unflagged(loaded, columns, flags)
    if runs:
        proteins = columns.texts[names[-1]]  # the accessions, since a gene may have several groups
        loaded.matrix = _widened(loaded.matrix, kept, columns.texts[runs[0]], proteins)
    elif not kept.all():
        loaded.matrix = loaded.matrix.take_features(np.flatnonzero(kept))
    return loaded


def _gct_shape(source: FileColumns) -> tuple[str, int, int, int] | None:
    """Version, rows, samples and columns of annotation. Rows of annotation are passed over."""
    if not isinstance(source, TextColumns) or len(source.sheet.above) < 2:
        return None
    version, sizes = (row.cells for row in source.sheet.above[-2:])
    sizes = " ".join(sizes).split()
    if (
        version[0] not in ("#1.2", "#1.3")
        or len(sizes) not in (2, 4)
        or not "".join(sizes).isdigit()
    ):
        return None
    rows, samples, row_notes, sample_notes = map(int, [*sizes, "1", "0"][:4])
    require_few_cells(source.sheet.path, rows * samples)
    source.sheet.skip(sample_notes)
    return version[0][1:], rows, samples, row_notes


def _name_column(path: Path, source: FileColumns) -> int:
    """The first, unless it holds row numbers or measurements."""
    header, first = source.header, list(source.first_cells(0))
    if heads_names(header[0]):
        return 0
    numerals = [cell for cell in header[1:] if is_numeral(cell)]
    fractions = sum(not cell.isdigit() for cell in numerals)
    only_numbers = header[0] and numerals and not any(map(is_word, header[1:]))
    if only_numbers and (fractions or is_known_gene(header[0])):
        raise InputError(
            f"{path} starts with values, not with a header: {examples(header)}. Add a line of "
            "sample names, with 'gene' above the names of the features."
        )
    if any(map(is_word, first)):
        return 0
    named = [place for place, heading in enumerate(header) if heads_names(heading)]
    if not named and not header[0] and is_row_count(first):
        worded = (k for k in range(1, len(header)) if all(map(is_word, source.first_cells(k))))
        return next(worded, 0)
    if not named and any(is_numeral(cell) and not cell.isdigit() for cell in first) and header[0]:
        raise InputError(
            f"The first column of {path}, {header[0]!r}, holds values such as {examples(first)}, "
            "not names. Add a column of names, or choose it with --id-column."
        )
    return next((place for place in named if heads_features(header[place])), [*named, 0][0])


def _sample_columns(
    path: Path, header: list[str], layout: Layout, settings: Settings
) -> tuple[str | None, dict[int, str], list[str]]:
    """The quantity, the places and names of what may be samples, and a note on the choice."""
    if not layout.quantities:
        return None, {k: name for k, name in enumerate(header) if not is_annotation(name)}, []
    found = quantities_in(header, layout)
    quantity = (settings.quantity or next(iter(found))).lower()
    if quantity not in found:
        raise InputError(
            f"{path} has no {quantity!r} columns. Use --quantity with one of: {', '.join(found)}."
        )
    others = ", ".join(name for name in found if name != quantity)
    note = f"The quantity is {quantity}; --quantity also offers {others}."
    return quantity, found[quantity], [note] if others else []


def _first_given(columns: list[list[str]]) -> list[str]:
    """Each row's name: its gene if it has one, or else its accession."""
    if len(columns) == 1:
        return columns[0]
    return [
        next((name for name in names if name not in ("", "NA", "NaN")), "")
        for names in zip(*columns, strict=True)
    ]


def _unflagged(loaded: Loaded, columns: Columns, flags: list[tuple[int, str, str]]) -> np.ndarray:
    features = loaded.matrix.features
    reasons = np.full(len(features), "", object)
    for place, pattern, reason in reversed(flags):
        reasons[[re.match(pattern, cell) is not None for cell in columns.texts[place]]] = reason
    for reason in sorted(set(reasons) - {""}):
        loaded.drop("feature", features[reasons == reason].unique(), reason)
    return np.asarray(reasons == "")


def _widened(long: Matrix, kept: np.ndarray, runs: list[str], proteins: list[str]) -> Matrix:
    """A long table repeats a protein's quantity on the row of each peptide or fragment."""
    table = pd.DataFrame(
        {"run": runs, "protein": proteins, "name": long.features, "value": to_host(long.values)[0]}
    )
    table = table[kept & (table["run"] != "")]
    known = table.dropna().drop_duplicates(["run", "protein", "value"])
    repeated = known[known.duplicated(["run", "protein"])]
    if len(repeated):
        run, protein, *_ = repeated.iloc[0]
        raise InputError(
            f"{long.source} gives several values for {protein!r} in the run {run!r}. Export one "
            "quantity per protein and run."
        )
    names = table.groupby("protein", sort=False)["name"].first()
    wide = known.pivot(index="run", columns="protein", values="value")
    wide = wide.reindex(index=table["run"].unique(), columns=names.index)
    samples = pd.Index(run_names(list(wide.index)))
    return Matrix(wide.to_numpy(np.float64), samples, pd.Index(list(names)), long.source)
