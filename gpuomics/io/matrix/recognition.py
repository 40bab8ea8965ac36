"""Which layout a table has, which of its columns hold each quantity, and what names its rows."""

import re
from collections.abc import Mapping, Sequence

from gpuomics.errors import InputError
from gpuomics.io.matrix.layouts import LAYOUTS, PLAIN, SITE_COLUMNS, Layout
from gpuomics.io.text.cells import NO_NAME, is_numeral, is_row_count, is_word
from gpuomics.io.text.headings import heading_key, heads_features, heads_names, places_of
from gpuomics.tables.names import examples, with_site

Texts = Mapping[int, Sequence[str]]  # columns of text, by their place in the header


def layout_of(header: list[str]) -> Layout:
    """The program that wrote a table with this header, if it is a known one."""
    keys = set(map(heading_key, header))
    for layout in LAYOUTS:
        marked = keys.intersection(layout.marks) and keys.intersection(layout.names)
        if marked and (not layout.quantities or quantities_in(header, layout)):
            return layout
    return PLAIN


def quantities_in(header: list[str], layout: Layout) -> dict[str, dict[int, str]]:
    """For each quantity that the table has, its columns' places and their samples."""
    found = {}
    for quantity, pattern in layout.quantities.items():
        matches = enumerate(re.fullmatch(pattern, heading, re.I) for heading in header)
        columns = {place: match[match.lastindex or 0] for place, match in matches if match}
        if quantity == "reporter":  # bare channels are sums over the experiments, if there are any
            columns = {k: name for k, name in columns.items() if not name.isdigit()} or columns
        if columns:
            found[quantity] = columns
    return found


def name_column(path: object, header: list[str], texts: Texts) -> int:
    """Without a known layout: the first of `texts`, unless it holds row numbers or values."""
    place = min(texts)
    first = texts[place]
    if heads_names(header[place]) or any(map(is_word, first)):
        return place
    named = [k for test in (heads_features, heads_names) for k in texts if test(header[k])]
    if not header[place]:
        # A subset's row numbers have gaps, and then only the names beside them give them away.
        counted = is_row_count(first) or header[1:] == ["x"]  # R heads a vector with "x"
        worded = [k for k in sorted(texts) if any(map(is_word, texts[k]))]
        named += [k for k in worded if counted or (k == 1 and _are_identifiers(texts[k]))]
        if counted and len(texts) == len(header) == 2 and "".join(texts[1]).isdigit():
            named.append(1)
    if not named and header[place] and any(is_numeral(c) and not c.isdigit() for c in first):
        raise InputError(
            f"The first column of {path}, {header[place]!r}, holds values such as "
            f"{examples(first)}, not names. Put a column of names first, or choose one with "
            "--id-column."
        )
    return [*named, place][0]


def _are_identifiers(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells) and " " not in "".join(cells)


def row_labels(header: list[str], texts: Texts, places: list[int]) -> list[str]:
    """Each row's gene, or else its accession; and its site, if the table has those."""
    labels = list(texts[places[-1]])
    for place in reversed(places[:-1]):
        pairs = zip(texts[place], labels, strict=True)
        labels = [other if name.lower() in NO_NAME else name for name, other in pairs]
    for keys in SITE_COLUMNS if heads_features(header[places[0]]) else ():
        if len(columns := [texts[k] for k in places_of(keys, header) if k in texts]) == len(keys):
            return list(map(with_site, labels, map("".join, zip(*columns, strict=True))))
    return labels
