"""Labels that say that a sample's class, batch or age is not known."""

import re

import pandas as pd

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


def _is_unknown(label: str) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", label.casefold()))
    return label.strip() in _MARKS or _UNKNOWN.fullmatch(words) is not None
