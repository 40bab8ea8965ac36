"""Position weight matrices in the formats of CIS-BP, MEME, JASPAR, HOMER and ATtRACT."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpuomics.errors import InputError
from gpuomics.io.text.table import open_text

_ALPHABET = "ACGT"
_CIS_BP_NAME = re.compile(r"(?:RBP|TF) Name\t(.+)")


@dataclass
class _Record:
    name: str
    description: str = ""
    bases: str = _ALPHABET  # of the columns
    numbered: bool = False  # rows start with their position
    positions: list[list[float]] = field(default_factory=list)
    by_base: dict[str, list[float]] = field(default_factory=dict)


def read_motifs(paths: Sequence[Path]) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """By name: each matrix as positions x (A, C, G, U), and each description."""
    matrices: dict[str, np.ndarray] = {}
    descriptions: dict[str, set[str]] = {}
    for path in paths:
        records = list(_records(path))
        if not any(record.positions or record.by_base for record in records):
            raise InputError(
                f"{path} holds no matrix. Use the format of CIS-BP, MEME, JASPAR or HOMER."
            )
        for record in records:
            matrix = _matrix(record, path)
            if not np.array_equal(matrices.setdefault(record.name, matrix), matrix):
                raise InputError(
                    f"In {path}, {record.name!r} is the name of another matrix too. Rename one."
                )
            # CIS-BP repeats a motif for each protein that binds it.
            descriptions.setdefault(record.name, set()).add(record.description)
    return matrices, {name: ", ".join(sorted(texts - {""})) for name, texts in descriptions.items()}


def _records(path: Path) -> Iterator[_Record]:
    record, named, protein = _Record(path.name.split(".txt")[0]), False, ""
    with open_text(path) as text:
        for number, line in enumerate(map(str.strip, text), 1):
            words = re.sub(r"[\[\]|]", " ", line).split()
            letters = "".join(words).upper().replace("U", "T").removeprefix("POS")
            if not words:
                continue
            if found := _CIS_BP_NAME.match(line):
                protein = found[1]
            elif line.startswith(">") or words[0] in ("MOTIF", "Motif"):
                if named or record.positions or record.by_base:
                    yield record
                name, _, rest = " ".join(re.sub("^(>|MOTIF|Motif)", "", line).split()).partition(
                    " "
                )
                record, named = _Record(name or f"line {number}", protein or rest), True
            elif len(words) >= 4 and sorted(letters) == list(_ALPHABET):
                record.bases, record.numbered = letters, words[0].upper() == "POS"
            elif words[0].rstrip(":") in tuple("ACGTU") and (row := _numbers(words[1:])):
                record.by_base[words[0][0].replace("U", "T")] = row
            elif row := _numbers(words):
                record.positions.append(row[record.numbered :])
            elif _numbers(words[:1]):
                raise InputError(f"In {path}, line {number} mixes numbers and text. Correct it.")
    yield record


def _numbers(words: list[str]) -> list[float]:
    try:
        return [float(word) for word in words]
    except ValueError:
        return []


def _matrix(record: _Record, path: Path) -> np.ndarray:
    rows = record.positions
    if len(record.by_base) == 4 and len(set(map(len, record.by_base.values()))) == 1 and not rows:
        matrix = np.array([record.by_base[base] for base in _ALPHABET]).T
    elif set(map(len, rows)) == {4}:
        matrix = np.array(rows)[:, [record.bases.index(base) for base in _ALPHABET]]
    elif len(rows) == 4 and len(set(map(len, rows))) == 1:
        matrix = np.array(rows).T  # JASPAR's, without the letters
    else:
        raise InputError(
            f"In {path}, motif {record.name!r} needs a number for each of A, C, G and U at every "
            "position. Complete or remove it."
        )
    empty = (matrix >= 0).all() and not matrix.any(axis=1).all()
    if empty or not np.isfinite(matrix).all() or matrix.max(axis=1).sum() <= 0:
        raise InputError(
            f"In {path}, motif {record.name!r} is neither counts, probabilities nor finite "
            "log-odds with a positive maximum. Correct or remove it."
        )
    return matrix
