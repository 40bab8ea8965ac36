from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def golden():
    folder = Path(__file__).parent / "golden"
    return {path.stem: pd.read_csv(path, sep="\t") for path in folder.glob("*.tsv")}


@pytest.fixture(scope="session")
def tumours():
    """90 samples of three classes; the first 8 of 70 features carry them, and 5% are missing."""
    rng = np.random.default_rng(3)
    codes = rng.permutation(np.repeat([0, 1, 2], [40, 30, 20]))
    values = rng.normal(size=(90, 70))
    values[:, :8] += 1.5 * rng.normal(size=(3, 8))[codes]
    values[rng.random(values.shape) < 0.05] = np.nan
    x = pd.DataFrame(values, [f"S{n}" for n in range(90)], [f"P{n}" for n in range(70)])
    return x, pd.Series(np.array(["basal", "her2", "luminal"])[codes], x.index, name="subtype")
