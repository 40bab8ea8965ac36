"""From the tests' results to a flag, its evidence and a proposed fix for each doubtful sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuomics.analyses.qc.labels import wrong_layer
from gpuomics.analyses.qc.layer import Layer, stated_p
from gpuomics.io.fixes import COLUMNS
from gpuomics.stats.sample_matching import SampleMatches

FLAGS = ("swap", "mismatch", "duplicate", "outlier")
LAYER_NAMES = {"rna": "RNA", "protein": "protein", "data": "data"}


class Findings:
    """A sample keeps the first flag that it gets, and all its evidence."""

    def __init__(self, layers: Sequence[Layer], matches: SampleMatches | None) -> None:
        self.flags: dict[str, str] = {}
        self.evidence: dict[str, list[str]] = {}
        self.undecided: list[str] = []  # the swapped samples whose wrong layer is unknown
        self._fixes: dict[tuple[str, str], tuple[str, str, str]] = {}
        self._layers, self._matches = layers, matches
        places = np.flatnonzero(matches.mismatched if matches else [])
        self._mismatched = set(layers[0].measures.index[places])
        self._explained: set[str] = set()  # the samples whose fault accounts for their mismatch

    def add_outliers(self) -> None:
        """Each is dropped from the layer in which it is one."""
        for layer in self._layers:
            self._explained |= layer.garbled
            for sample, evidence in layer.outliers.items():
                self._add(sample, "outlier", f"In the {LAYER_NAMES[layer.name]}, {evidence}.")
                self._drop(sample, [layer.name], "outlier")

    def add_duplicates(self, patients: pd.Series) -> None:
        """Where the other layer shows whose profile it is, only the copies are flagged."""
        for layer in self._layers:
            for members in layer.duplicates:
                copies = [sample for sample in members if sample in self._mismatched]
                originals = members.difference(copies) if copies else members
                one_patient = patients[members].nunique(dropna=False) == 1
                one_patient &= bool(patients[members].notna().all()) and not copies
                for sample in copies or members:
                    pool = originals if len(originals) else members
                    twin = next(other for other in pool if other != sample)
                    evidence = (
                        f"Its {LAYER_NAMES[layer.name]} profile is nearly identical to that of "
                        f"{twin} (r = {layer.correlation(sample, twin):.2f})."
                    )
                    if one_patient:
                        evidence += f" Both come from {patients[sample]}, so no fix is proposed."
                    else:
                        self._drop(sample, [layer.name], f"duplicate of {twin}")
                    self._add(sample, "duplicate", evidence)
                if len(originals):
                    self._explained.update(copies)

    def add_mismatches(self, columns: Sequence[pd.Series], trust: str | None) -> None:
        """Swaps are undone in the wrong layer. If that is unknown, both layers are dropped."""
        if self._matches is None:
            return
        names = self._layers[0].measures.index
        suspects = [layer.name for layer in self._layers if layer.name != trust]
        unsound, swapped = self._mismatched | set(self.flags), set()
        for places in self._matches.swaps:
            ring = names[places]
            swapped.update(ring)
            if trust:
                wrong, basis = suspects[0], f"The {LAYER_NAMES[trust]} is trusted."
            elif found := wrong_layer(ring, self._layers, columns, unsound):
                wrong = found[0]
                basis = f"By the label {found[1]}, the {LAYER_NAMES[wrong]} has the wrong name."
            else:
                wrong, basis = "", "Nothing shows which layer has the wrong name."
                self.undecided += list(ring)
            partners = np.roll(ring, -1 if wrong == "rna" else 1)
            for place, sample, partner in zip(places, ring, partners, strict=True):
                self._add(sample, "swap", f"{self._match_evidence(self._matches, place)} {basis}")
                if wrong:
                    self._fixes.setdefault((sample, wrong), ("rename", partner, "swap"))
                else:
                    self._drop(sample, suspects, "swap in an unknown layer")
        for place in np.flatnonzero(self._matches.mismatched).tolist():
            if (sample := names[place]) not in swapped:
                self._add(sample, "mismatch", self._match_evidence(self._matches, place))
                if sample not in self._explained:
                    self._drop(sample, suspects, "mismatch")

    def fixes(self) -> pd.DataFrame:
        """As `--fixes` reads them."""
        rows = [(*key, *fix) for key, fix in sorted(self._fixes.items())]
        return pd.DataFrame(rows, columns=COLUMNS).set_index("sample")

    def _match_evidence(self, matches: SampleMatches, place: int) -> str:
        other = self._layers[1].measures.index[matches.other_place[place]]
        return (
            f"Its RNA matches its own protein at r = {matches.own[place]:z.2f}, where "
            f"{np.median(matches.own):.2f} is usual ({stated_p(matches.p[place])}), and that of "
            f"{other} at {matches.other[place]:.2f}."
        )

    def _add(self, sample: str, flag: str, evidence: str) -> None:
        self.flags.setdefault(sample, flag)
        self.evidence.setdefault(sample, []).append(evidence)

    def _drop(self, sample: str, layers: Sequence[str], reason: str) -> None:
        for layer in layers:
            self._fixes.setdefault((sample, layer), ("drop", "", reason))
