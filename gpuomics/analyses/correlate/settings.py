"""The choices of one run of `correlate`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Options:
    """The public function explains each."""

    method: str = "spearman"
    resamples: int = 1000
    interval: str = "bca"
    confidence: float = 0.95
    permutations: int = 1000
    fdr: float = 0.05
    counts: str | None = None
    case: str | None = None
    control: str | None = None
    seed: int = 0
    compute: dict[str, Any] = field(default_factory=dict)
