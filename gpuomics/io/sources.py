"""Where an input comes from: a file, or an object that was given in Python."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from gpuomics.errors import InputError


@dataclass(frozen=True, eq=False)
class InMemory:
    """A table, list, mapping or model that stands in for a file."""

    name: str  # of the option that it was given for
    value: Any

    def __str__(self) -> str:
        return f"`{self.name}`"

    def table(self) -> Any:
        """As a pandas table. A mapping's keys become its index, and AnnData gives its `obs`."""
        import pandas as pd

        value = getattr(self.value, "obs", self.value)
        value = sorted(value) if isinstance(value, Set) else value
        value = value.to_pandas() if hasattr(value, "to_pandas") else value
        try:
            return pd.DataFrame(pd.Series(value) if isinstance(value, Mapping) else value)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self} must be a path or a table ({error}).") from error


Source: TypeAlias = Path | InMemory


def identity(source: Source) -> Source:
    """What is equal for two spellings of one file's path."""
    return source.resolve() if isinstance(source, Path) else source


def short_name(source: Source) -> str:
    """Without folder and suffix, to name a column or a collection after."""
    return Path(source.name.removesuffix(".gz")).stem


def sources_in(value: Any) -> Iterator[Source]:
    """The files and tables that options name, however they are nested."""
    if isinstance(value, Path | InMemory):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from sources_in(part)
