"""What a column's heading announces, and where a column stands."""

import difflib
import re
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.names import examples

_PUNCTUATION = re.compile(r"[\W_]")
_SAMPLE_HEADING = re.compile(r"(sample|patient|case|subject|specimen)s?(id|ids|name|barcode)?")
_FEATURE_HEADING = re.compile(
    r"(ensembl|entrez|hugo|hgnc)?(gene|protein|feature|probe|transcript|symbol|uniprot|accession)"
    r"s?(id|ids|name|names|symbol|group)?"
)


@lru_cache(maxsize=2**17)  # every rule looks at every heading
def heading_key(heading: str) -> str:
    """Programs change the case and punctuation of headings."""
    return _PUNCTUATION.sub("", heading.lower())


def heads_samples(heading: str) -> bool:
    """Whether a heading announces names of samples."""
    return _SAMPLE_HEADING.fullmatch(heading_key(heading)) is not None


def heads_features(heading: str) -> bool:
    """Whether a heading announces names of features."""
    return _FEATURE_HEADING.fullmatch(heading_key(heading)) is not None


def heads_names(heading: str) -> bool:
    """Whether a heading announces names of any kind."""
    general = heading_key(heading) in ("id", "name", "attribname", "idref")
    return general or heads_samples(heading) or heads_features(heading)


def place_of(column: str, header: list[str], path: object) -> int:
    """Where the user's `column` stands, in any letter case."""
    places = [k for k, heading in enumerate(header) if heading == column] or [
        k for k, heading in enumerate(header) if heading.lower() == column.lower()
    ]
    if len(places) > 1:
        raise InputError(f"{path} has {len(places)} columns called {column!r}. Rename them.")
    if not places:
        nearest = difflib.get_close_matches(column, header, 3, 0)
        raise InputError(f"{path} has no column {column!r}. The nearest are {examples(nearest)}.")
    return places[0]


def places_of(keys: Iterable[str], header: list[str]) -> list[int]:
    """Where the headings with these keys stand, in the order of `keys`. Some may be absent."""
    own = list(map(heading_key, header))
    return [own.index(key) for key in keys if key in own]


def respelled(table: pd.DataFrame, known: Iterable[str]) -> pd.DataFrame:
    """With the `known` headings restored, where their case or punctuation was changed."""
    absent = {heading_key(heading): heading for heading in known if heading not in table}
    return table.rename(columns=lambda heading: absent.get(heading_key(heading), heading))
