"""Delimited text: how files are opened, and how names are kept from becoming formulas."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gpuomics.errors import InputError

MISSING = [
    "",
    "NA",
    "N/A",
    "n/a",
    "na",
    "NaN",
    "nan",
    "NAN",
    "#N/A",
    "NULL",
    "null",
    "None",
    "Filtered",
]
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """UTF-8 text, unpacked if its name ends in `.gz`. Failures in the block name the file."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    try:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", newline="") as text:
            yield text
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as TSV or CSV in UTF-8.") from error
    except (OSError, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def delimiter_of(header: str) -> str:
    """A tab if the header has one, or else the commoner of comma and semicolon."""
    return "\t" if "\t" in header else max(",;", key=header.count)


def guard(name: Any) -> Any:
    """Spreadsheets run text that starts like a formula, unless an apostrophe precedes it."""
    return f"'{name}" if isinstance(name, str) and _FORMULA.match(name) else name


def clean_name(text: str) -> str:
    """A name as read: without padding, and without the apostrophe that `guard` added."""
    text = text.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(table: pd.DataFrame, path: Path) -> None:
    """TSV with the index first, `NA` for missing, and every digit of each number."""
    table = table.rename(index=guard, columns=guard)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(guard)
    table.to_csv(path, sep="\t", na_rep="NA", lineterminator="\n")
