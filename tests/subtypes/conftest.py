from pathlib import Path

import pandas as pd
import pytest

import gpuomics as go


@pytest.fixture(scope="session")
def golden():
    folder = Path(__file__).parent / "golden"
    return lambda name, index=0: pd.read_csv(folder / name, sep="\t", index_col=index)


@pytest.fixture(scope="session")
def tumours():
    """Proteins, with a tenth missing, and three subtypes."""
    cohort = go.simulate_cohort(150, 500, 120, random_state=3)
    return cohort.protein, cohort.labels["subtype"]


@pytest.fixture(scope="session")
def files(tumours, tmp_path_factory):
    """A folder with 60 training samples, 90 new ones, and labels for the first."""
    folder, (x, y) = tmp_path_factory.mktemp("tumours"), tumours
    x[:60].T.to_csv(folder / "train.tsv", sep="\t")
    x[60:].T.to_csv(folder / "new.tsv", sep="\t")
    labels = y[:60].to_frame().assign(plex=[1 + place % 4 for place in range(60)])
    labels["patient"] = labels["subtype"] + (labels.groupby("subtype").cumcount() // 2).astype(str)
    labels.to_csv(folder / "labels.tsv", sep="\t")
    return folder
