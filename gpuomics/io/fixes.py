"""The fixes that `qc` proposes: samples to rename or leave out, each in one layer."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.settings import Loaded
from gpuomics.io.sources import Source
from gpuomics.io.text.cells import NO_NAME
from gpuomics.io.text.table import read_table
from gpuomics.tables.align import match_samples
from gpuomics.tables.names import examples

COLUMNS = ["sample", "layer", "action", "new_name", "reason"]
_ALLOWED = {"layer": ("rna", "protein", "data"), "action": ("rename", "drop")}


class SampleFixes:
    """A table of fixes. `data_layer` says which layer a table that is called `data` holds."""

    def __init__(self, source: Source, data_layer: str | None) -> None:
        table = read_table(source)
        if lacking := [name for name in COLUMNS[:3] if name not in table.columns]:
            raise InputError(
                f"{source} has no column {examples(lacking)}. --fixes takes the fixes.tsv that "
                "`qc` writes."
            )
        table = table.loc[:, ~table.columns.duplicated()].reindex(columns=COLUMNS, fill_value="")
        for column, allowed in _ALLOWED.items():
            if unknown := sorted(set(table[column]) - set(allowed)):
                raise InputError(
                    f"In {source}, the {column} must be one of {', '.join(allowed)}, not "
                    f"{examples(unknown)}."
                )
        unnamed = table["sample"][
            (table["action"] == "rename") & table["new_name"].map(str.lower).isin(NO_NAME)
        ]
        if len(unnamed):
            raise InputError(f"{source} renames {examples(unnamed)}, but gives no new_name.")
        self._source, self._data_layer, self._table = source, data_layer, table

    def apply(self, loaded: Loaded, role: str) -> None:
        """Fix the table that was given as the option `role`, and note each change."""
        fixes, matrix = self._for_layer(role, loaded.matrix.source), loaded.matrix
        if (twice := fixes["sample"].duplicated()).any():
            raise InputError(
                f"{self._source} has several fixes for {examples(fixes['sample'][twice])} in one "
                "layer. Keep one."
            )
        places = match_samples(fixes["sample"], matrix.samples).places
        if (places < 0).any():
            absent = examples(fixes["sample"][places < 0], 10)
            loaded.notes.append(f"{self._source} has fixes for samples that it lacks: {absent}.")
        fixes, places = fixes[places >= 0], places[places >= 0]
        renamed = (fixes["action"] == "rename").to_numpy(bool)

        # A new name takes this table's own spelling, if the table has that sample.
        wanted = fixes["new_name"].to_numpy(object)[renamed]
        known, names = (
            match_samples(wanted, matrix.samples).places,
            np.array(matrix.samples, object),
        )
        names[places[renamed]] = np.where(known >= 0, names[known], wanted)
        kept = np.delete(np.arange(len(names)), places[~renamed])
        samples = pd.Index(list(names[kept]))
        if samples.has_duplicates:
            raise InputError(
                f"{self._source} would give several samples of {matrix.source} the name "
                f"{examples(samples[samples.duplicated()])}. Keep all the rows of a swap, or none."
            )
        if renamed.any():
            changes = (
                f"{matrix.samples[place]!r} to {names[place]!r}" for place in places[renamed]
            )
            loaded.notes.append(f"{self._source} renamed {', '.join(changes)}.")
        loaded.drop("sample", matrix.samples[places[~renamed]], f"dropped by {self._source}")
        loaded.matrix = replace(matrix.take_samples(kept), samples=samples)

    def _for_layer(self, role: str, name: str) -> pd.DataFrame:
        layers = self._table["layer"]
        if self._data_layer is not None:
            layer = self._data_layer if role == "data" else role
            return self._table[layers.replace("data", self._data_layer) == layer]
        if ((layers == "data") != (role == "data")).any():
            unknown = name if role == "data" else f"the table that {self._source} was made for"
            raise InputError(
                f"Each fix applies to one layer. Say what {unknown} holds, with --data-layer rna "
                "or --data-layer protein."
            )
        return self._table[layers == role]
