"""Names of samples and features: compared as text, and the source of every random key."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError


def as_text(names: Iterable[Any]) -> pd.Index:
    """The form in which names are compared."""
    return pd.Index([str(name) for name in names], dtype=object)


def positions(wanted: pd.Index, names: pd.Index) -> np.ndarray:
    """Where each of `wanted` stands in `names`; -1 if it is absent."""
    return np.asarray(as_text(names).get_indexer(as_text(wanted)))


def name_keys(names: Iterable[Any], seed: int, purpose: str) -> np.ndarray:
    """A random 64-bit key per name, which no other name or order affects."""
    digests = (
        hashlib.blake2b(f"{seed}/{purpose}/{name}".encode(), digest_size=8).digest()
        for name in names
    )
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def seeded_order(names: Iterable[Any], seed: int, purpose: str) -> np.ndarray:
    """Positions that put `names` in a random order that does not depend on their present one."""
    return np.argsort(name_keys(names, seed, purpose), kind="stable")


def examples(names: Iterable[Any], most: int = 3) -> str:
    """A few of `names`, for a message."""
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:most]) + (", ..." if len(quoted) > most else "")


def require_unique(names: pd.Index, kind: str, source: str) -> None:
    """Refuse names that could not be matched unambiguously."""
    text = as_text(names)
    if text.has_duplicates:
        repeated = text[text.duplicated()].unique()
        raise InputError(
            f"{source} repeats {len(repeated)} {kind} name(s): {examples(repeated)}. "
            "Merge, rename or remove the repeats."
        )


def to_json(names: pd.Index) -> list[str | int]:
    """Names for storage: integers stay integers, and all else becomes text."""
    return [name if type(name) is int else str(name) for name in names.tolist()]
