"""SomaScan's ADAT files: a row per sample, below several lines that describe each aptamer."""

from itertools import dropwhile
from pathlib import Path

import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.settings import Loaded, Settings
from gpuomics.io.text.headings import place_of
from gpuomics.io.text.numbers import numbers_in
from gpuomics.io.text.sheet import Sheet
from gpuomics.tables.matrix import Matrix


def read_adat(path: Path, settings: Settings) -> Loaded:
    """Aptamers are named by their gene, or else by their SeqId."""
    every = (row.cells for row in Sheet(path).rows())
    rows = list(dropwhile(lambda cells: cells[0] != "^TABLE_BEGIN", every))[1:]
    top = next((k for k, cells in enumerate(rows) if cells[0] and "SampleId" in cells), 0)
    if not top or "SeqId" not in rows[0] or {*map(len, rows[top + 1 :])} != {len(rows[0])}:
        raise InputError(f"{path} is no whole ADAT file. If it is truncated, copy it again.")
    corner = rows[0].index("SeqId")  # this column names the lines above the header
    lines = pd.DataFrame(rows[:top]).iloc[:, corner:].set_index(corner).T
    wanted = settings.id_column or next(k for k in ("EntrezGeneSymbol", "SeqId") if k in lines)
    names = lines.iloc[:, place_of(wanted, list(lines.columns), path)].str.replace(
        r"[ |]", ";", regex=True
    )
    features = pd.Index(names.where(names > "", lines["SeqId"]).tolist())
    table = pd.DataFrame(rows[top + 1 :])
    samples = pd.Index(table[rows[top].index("SampleId")].tolist())
    values = numbers_in(table.iloc[:, corner + 1 :], path).to_numpy()
    loaded = Loaded(Matrix(values, samples, features, str(path)), "SomaScan ADAT", oriented=True)
    loaded.raw_scale = "intensities"
    if "SampleType" in rows[top]:  # every plate has calibrators and buffers of the same names
        control = samples.duplicated(False) & (table[rows[top].index("SampleType")] != "Sample")
        loaded.drop("sample", samples[control].unique(), "a control that is repeated")
        loaded.matrix = loaded.matrix.take_samples((~control).to_numpy().nonzero()[0])
    return loaded
