"""From a file in any layout to a matrix, with its names as they were written."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.matrix import plain
from gpuomics.io.matrix.h5ad import read_h5ad
from gpuomics.io.matrix.in_memory import from_memory
from gpuomics.io.matrix.layouts import OVERALL, PERSEUS, RAW_SCALES, SITE_COLUMNS, Layout
from gpuomics.io.matrix.recognition import layout_of, name_column, quantities_in, row_labels
from gpuomics.io.matrix.somascan import read_adat
from gpuomics.io.settings import Loaded, Settings
from gpuomics.io.sources import InMemory, Source
from gpuomics.io.text.columns import Columns, read_columns
from gpuomics.io.text.files import require_few_cells
from gpuomics.io.text.headings import heading_key, heads_samples, place_of, places_of
from gpuomics.io.text.sheet import Sheet
from gpuomics.io.text.table import Typed, open_table
from gpuomics.tables.arrays import namespace, to_host
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import by_first_level, examples


def parse_matrix(path: Source, settings: Settings, on_gpu: bool = False) -> Loaded:
    """The file's rows become features, unless its format says otherwise."""
    if isinstance(path, InMemory):
        loaded = from_memory(path, settings)
    elif path.suffix.lower() == ".h5ad":
        loaded = read_h5ad(path, settings)
    elif ".adat" in path.suffixes:
        loaded = read_adat(path, settings)
    else:
        table = open_table(path, settings.sheet, on_gpu)
        others = table.file.sheets[1:] if isinstance(table, Sheet) and not settings.sheet else []
        notes = [
            f"The first sheet was read. For another ({examples(others)}), use --per-file FILE "
            "sheet=NAME."
        ] * bool(others)
        try:
            loaded = _from_table(table, settings)
        except InputError as error:
            raise InputError(" ".join([str(error), *notes])) from error
        loaded.notes += notes
    zeros = settings.zeros or (
        "missing" if loaded.raw_scale in ("intensities", "ratios") else "values"
    )
    values = loaded.matrix.values
    if zeros == "missing" and (count := int((values == 0).sum())):
        values = namespace(values).where(values == 0, np.nan, values)
        loaded.matrix = replace(loaded.matrix, values=values)
        loaded.notes.append(f"{count:,} zero(s) were read as missing.")
    return loaded


def _from_table(table: Sheet | Typed, settings: Settings) -> Loaded:
    path = table.path
    if places_of(["variantclassification"], table.header):
        raise InputError(f"{path} is a table of mutations (MAF), not a matrix of abundances.")
    layout, allowed, n_rows = _layout(table, settings)
    header = table.header
    own = places_of(layout.names, header)
    names = [place_of(settings.id_column, header, path)] if settings.id_column else own
    runs = places_of(layout.runs, header)[:1]
    marks = [*(flag[0] for flag in layout.flags), *(key for keys in SITE_COLUMNS for key in keys)]
    texts = {*names, *own, *runs, *places_of(marks, header)}

    allowed -= texts | _matching(settings.ignore, header, path)
    quantity, samples, notes = _sample_columns(table, layout, allowed, settings)
    by_rule = not (layout.quantities or settings.samples)
    if by_rule:
        plain.require_header(path, header)
    if not names:  # any of these may turn out to name the rows
        texts |= {0} - (samples.keys() if header[0] and not by_rule else set())
    texts |= {k for k in allowed if (by_rule or not names) and plain.is_annotation(header[k])}
    candidates = sorted(samples.keys() - texts)
    if isinstance(table, Typed):
        columns = table.read(sorted(texts), candidates)
    else:  # MaxQuant may leave out the empty cells at the end of a row
        least = max([0, *names, *candidates]) + 1 if layout.quantities else table.reach
        columns = read_columns(table, sorted(texts), candidates, least, settings.decimal)
    columns = _without_overall(header, columns) if by_rule else columns
    if not columns.values.size:
        raise InputError(
            f"{path} holds no values. It needs a header of sample names, and a row of numbers per "
            f"feature. Its header was read as {examples(header, 5)}."
        )
    if not names:
        words = columns.texts or {0: [""] * columns.values.shape[1]}
        names = [name_column(path, header, words)]
        if not settings.duplicates:
            plain.require_row_per_name(path, header, words, names[0])
    features = pd.Index(row_labels(header, columns.texts, names))
    if n_rows not in (None, len(features)):
        raise InputError(
            f"{path} announces {n_rows:,} rows, but has {len(features):,}. If it is truncated, "
            "copy it again; otherwise correct its line 2."
        )
    loaded = Loaded(
        Matrix(
            columns.values, pd.Index([samples[k] for k in columns.numbers]), features, str(path)
        ),
        f"{layout.name} ({table.format})" if layout.name else table.format,
        corner=header[names[0]],
        oriented=bool(layout.quantities),
        doubt=plain.doubt_about(path, header, columns) if by_rule else "",
        quantity=quantity,
        raw_scale=RAW_SCALES.get(quantity or "", layout.raw_scale),
        notes=notes,
    )
    # What a known layout declares as annotation is no news.
    unused = set(candidates if layout.name else range(len(header))) - {*names, *columns.numbers}
    loaded.drop(
        "column", [header[k] for k in sorted(unused) if header[k]], "annotation, not a sample"
    )
    kept = _unflagged(loaded, layout, header, columns)
    if runs:
        keys = columns.texts[own[-1]] if own else list(features)  # a gene may have several groups
        loaded.matrix = _widened(loaded.matrix, kept, columns.texts[runs[0]], keys)
    elif not kept.all():
        loaded.matrix = loaded.matrix.take_features(np.flatnonzero(kept))
    return loaded


def _layout(table: Sheet | Typed, settings: Settings) -> tuple[Layout, set[int], int | None]:
    """The layout, the columns that may be samples, and the number of rows if the file gives it."""
    header, every = table.header, set(range(len(table.header)))
    if settings.sample_column:
        if not (settings.id_column and settings.quantity):
            raise InputError(f"For {table.path}, sample-column needs id-column and quantity too.")
        runs, values = (
            place_of(c, header, table.path) for c in (settings.sample_column, settings.quantity)
        )
        quantities = {settings.quantity.lower(): re.escape(header[values])}
        return (
            Layout("long table", quantities=quantities, runs=(heading_key(header[runs]),)),
            every,
            None,
        )
    if isinstance(table, Typed):
        return layout_of(header), every, None
    if table.above and table.above[-1].cells[0] == "!platform_table_begin":
        raise InputError(f"{table.path} describes a GEO platform. Use the series matrix file.")
    if table.types and table.types[0].startswith("#!{Type}"):
        return PERSEUS, {k for k, kind in enumerate(table.types) if kind.endswith("E")}, None
    above = "\n".join(" ".join(row.cells).strip() for row in table.above[-2:])
    if gct := re.fullmatch(r"#(1\.[23])\n(\d+) +(\d+)(?: +(\d+) +(\d+))?", above):
        n_rows, n_samples, row_notes, sample_notes = map(
            int, [*gct.groups("")[1:3], gct[4] or 1, gct[5] or 0]
        )
        require_few_cells(table.path, n_rows * n_samples)
        if table.reach != 1 + row_notes + n_samples:
            raise InputError(
                f"{table.path} announces {n_samples:,} samples, but its header differs."
            )
        for _ in range(sample_notes):
            table.skip()
        layout = Layout(
            f"GCT {gct[1]}", names=(heading_key(header[0]),), quantities={"value": "(.+)"}
        )
        return layout, set(range(row_notes + 1, table.reach)), n_rows
    # pandas saves the cptac package's tables with a header line for each level of their columns.
    for depth, (_, cells) in enumerate(table.head[:5]):
        if header[0] == "Name" and heads_samples(cells[0]) and not any(cells[1:]):
            levels = [header, *(row.cells for row in table.head[:depth])]
            index = pd.MultiIndex.from_arrays([k[1:] for k in levels], names=[k[0] for k in levels])
            table.header = [cells[0], *by_first_level(index)]
            for _ in range(depth + 1):
                table.skip()
    return layout_of(header), every, None


def _matching(patterns: str | None, header: list[str], path: object) -> set[int]:
    """The columns that a setting lists. A heading may itself hold commas and brackets."""
    places = set()
    for pattern in [patterns] if patterns in header else (patterns or "").split(","):
        if pattern := (pattern or "").strip():
            wild = pattern.replace("[", "[[]")
            found = {place for place, heading in enumerate(header) if fnmatchcase(heading, wild)}
            places |= found or {place_of(pattern, header, path)}
    return places


def _sample_columns(
    table: Sheet | Typed, layout: Layout, allowed: set[int], settings: Settings
) -> tuple[str | None, dict[int, str], list[str]]:
    """The quantity, the places and names of what may be samples, and a note on the choice."""
    if settings.samples and not layout.runs:
        allowed &= _matching(settings.samples, table.header, table.path)
    if not layout.quantities or (settings.samples and not layout.runs):
        return None, {place: table.header[place] for place in allowed}, []
    found = quantities_in([name * (k in allowed) for k, name in enumerate(table.header)], layout)
    if list(layout.quantities) == ["value"] or not found:  # there is nothing to choose
        return None, found.get("value", {}), []
    quantity = (settings.quantity or next(iter(found))).lower()
    if quantity not in found:
        raise InputError(
            f"{table.path} has no {quantity!r} columns. Use --quantity with one of: "
            f"{', '.join(found)}."
        )
    others = ", ".join(name for name in found if name != quantity)
    note = f"The quantity is {quantity}; --quantity also offers {others}."
    return quantity, found[quantity], [note] if others else []


def _without_overall(header: list[str], columns: Columns) -> Columns:
    """A column such as iBAQ sums up the samples beside it. Where there are none, it is one."""
    rows = [row for row, k in enumerate(columns.numbers) if heading_key(header[k]) not in OVERALL]
    if len(rows) in (0, len(columns.numbers)):
        return columns
    return Columns(columns.texts, [columns.numbers[row] for row in rows], columns.values[rows])


def _unflagged(loaded: Loaded, layout: Layout, header: list[str], columns: Columns) -> np.ndarray:
    features = loaded.matrix.features
    reasons = np.full(len(features), "", object)
    for key, pattern, reason in reversed(layout.flags):
        for place in places_of([key], header):
            reasons[[re.match(pattern, cell) is not None for cell in columns.texts[place]]] = reason
    for reason in sorted(set(reasons) - {""}):
        loaded.drop("feature", features[reasons == reason].unique(), reason)
    return np.asarray(reasons == "")


def _widened(long: Matrix, kept: np.ndarray, runs: list[str], keys: list[str]) -> Matrix:
    """A long table may repeat a protein's quantity on the row of each peptide or fragment."""
    table = pd.DataFrame(
        {"run": runs, "key": keys, "name": long.features, "value": to_host(long.values)[0]}
    )
    table = table[kept & (table["run"] != "")]
    known = table.dropna().drop_duplicates(["run", "key", "value"])
    repeated = known[known.duplicated(["run", "key"])]
    if len(repeated):
        run, key, *_ = repeated.iloc[0]
        raise InputError(
            f"{long.source} gives several values for {key!r} in the run {run!r}. Export one "
            "quantity per feature and run, and give each run a name of its own."
        )
    names = table.groupby("key", sort=False)["name"].first()
    wide = known.pivot(index="run", columns="key", values="value")
    wide = wide.reindex(index=table["run"].unique(), columns=names.index)
    samples = pd.Index(list(wide.index))
    return Matrix(wide.to_numpy(np.float64), samples, pd.Index(list(names)), long.source)
