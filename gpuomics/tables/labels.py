"""Labels that are no classes: unknown values, measurements and identifiers."""

import re
import warnings

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.names import examples

MOST_NUMBERED_CLASSES = 10

# "ND" and "none" are left alone, since they also stand for a normal diet and for no treatment.
_PHRASE = (
    r"(unknown|unk|unavailable|undetermined|unspecified|unreported|missing|pending|no data"
    r"|(data |performed but )?not ?(known|reported|evaluated|evaluable|available|applicable"
    r"|assessed|specified|determined|performed|done|tested|collected|provided|recorded|stated"
    r"|measured|allowed to collect)|cannot be (assessed|determined))"
)
_UNKNOWN = re.compile(rf"{_PHRASE}( (or )?{_PHRASE})?")  # also "Unknown/Not reported"
_MARKS = ("", "?", "'--", "NA", "N/A", "nan")  # the GDC writes '--, and pandas turns NaN into "nan"


def unknown_as_missing(labels: pd.Series) -> pd.Series:
    """`labels` with NaN in place of Unknown, not reported, [Not Evaluated] and the like."""
    unknown = [label for label in labels.unique() if isinstance(label, str) and _is_unknown(label)]
    return labels.mask(labels.isin(unknown)) if unknown else labels


def known_classes(labels: pd.Series, samples: pd.Index) -> np.ndarray:
    """Which of `samples` have a class, for functions that can only warn of the others."""
    known = unknown_as_missing(labels).notna().to_numpy()
    if not known.any():
        raise InputError(f"No sample has a known class: the labels are {examples(labels)}.")
    if not known.all():
        warnings.warn(
            f"{(~known).sum()} sample(s) have no known class, and were left out: "
            f"{examples(samples[~known], most=20)}",
            stacklevel=4,
        )
    return np.asarray(known)


def _is_unknown(label: str) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", label.casefold()))
    return label.strip() in _MARKS or _UNKNOWN.fullmatch(words) is not None


def refuse_continuous(labels: pd.Series) -> None:
    """Refuse measurements and identifiers, whose every value would become a class."""
    classes = np.unique(np.asarray(labels.unique(), str))
    if len(classes) <= 2:
        return
    numbers = np.sort(pd.to_numeric(classes, errors="coerce"))
    counted = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    measurements = np.isfinite(numbers).all() and not counted
    if 2 * len(classes) > len(labels) or (measurements and len(classes) > MOST_NUMBERED_CLASSES):
        raise InputError(
            f"{labels.name!r} looks continuous, or like an identifier: it has {len(classes)} "
            f"different values in {len(labels)} samples ({examples(classes)}). Cut it into a few "
            "named classes, or choose another column."
        )
