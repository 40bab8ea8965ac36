"""The choices in reading one file, and the record of what they did."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from gpuomics.errors import InputError
from gpuomics.tables.duplicates import RULES
from gpuomics.tables.logarithms import TRANSFORMS
from gpuomics.tables.matrix import Matrix

_CHOICES: dict[str, tuple[Any, ...]] = {
    "samples_in_rows": (True, False),
    "duplicates": RULES,
    "protein_groups": ("first", "keep", "drop"),
    "scale": tuple(TRANSFORMS),
    "normalise": ("median", "none"),
    "zeros": ("missing", "values"),
    "decimal": ("point", "comma"),
}
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}


@dataclass(frozen=True)
class Settings:
    """What the user said about a file. None leaves it to the reader."""

    samples_in_rows: bool | None = None
    id_column: str | None = None
    quantity: str | None = None
    duplicates: str | None = None
    protein_groups: str | None = None
    scale: str | None = None
    normalise: str | None = None
    zeros: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    ignore: str | None = None  # columns, separated by commas; * stands for any text
    samples: str | None = None  # the same
    sample_column: str | None = None  # of a long table

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(
                    f"{name.replace('_', '-')} must be one of {', '.join(map(str, choices))}, "
                    f"not {getattr(self, name)!r}."
                )

    def changed(self, assignment: str) -> "Settings":
        """With one `key=value` applied."""
        key, _, value = assignment.partition("=")
        name, names = key.replace("-", "_"), [field.name for field in fields(self)]
        if name not in names or not value:
            keys = ", ".join(names).replace("_", "-")
            raise InputError(f"{assignment!r} is not KEY=VALUE, with a key among {keys}.")
        change: dict[str, Any] = {
            name: _ANSWERS.get(value.lower(), value) if name == "samples_in_rows" else value
        }
        return replace(self, **change)


@dataclass
class Loaded:
    """A matrix on its way from a file, and all that was noticed or done along the way."""

    matrix: Matrix
    format: str
    corner: str = ""  # the heading of the column of names
    oriented: bool = False  # whether its format says where the samples are
    doubt: str = ""  # the refusal, unless another table says which columns are samples
    quantity: str | None = None
    raw_scale: str | None = None  # what its format holds, unless someone took logarithms
    notes: list[str] = field(default_factory=list)
    dropped: list[tuple[str, list[str], str]] = field(default_factory=list)

    def drop(self, kind: str, names: Any, reason: str) -> None:
        """Record `names`, of a `kind` such as "feature", if there are any."""
        if len(names):
            self.dropped.append((kind, list(map(str, names)), reason))

    def remarks(self) -> list[str]:
        """The notes, and what was left out, as sentences."""
        counts = [f"Left out {len(n):,} {kind}(s): {why}." for kind, n, why in self.dropped]
        return self.notes + counts
