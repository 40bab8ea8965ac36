"""Design matrices from label columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.names import as_text, examples, positions


def design_matrix(samples: pd.Index, covariates: Sequence[pd.Series]) -> pd.DataFrame:
    """A row for each of `samples`, and the covariates' columns, without an intercept.

    A covariate whose values are all numbers gives one column, centred. Any other, and one of
    categorical type (for numbered batches or patients), is a factor: an indicator column, named
    `covariate=level`, for each level but the first in text order. Covariates are joined by name.
    """
    columns: dict[str, np.ndarray] = {}
    for covariate in covariates:
        values = _for_samples(samples, covariate)
        if is_numeric(values):
            numbers = pd.to_numeric(values).to_numpy(float)
            columns[str(covariate.name)] = numbers - np.median(numbers)
        else:
            text = as_text(values).to_numpy()
            for level in np.unique(text)[1:]:
                columns[f"{covariate.name}={level}"] = (text == level).astype(float)
    return pd.DataFrame(columns, samples, dtype=float)


def is_numeric(covariate: pd.Series) -> bool:
    """Whether `design_matrix` takes it as numbers rather than as a factor."""
    if isinstance(covariate.dtype, pd.CategoricalDtype):
        return False
    return bool(np.isfinite(pd.to_numeric(covariate, errors="coerce").to_numpy(float)).all())


def require_separable(effects: np.ndarray, design: pd.DataFrame, name: str) -> None:
    """Refuse covariates that hide an effect of interest, or that leave no residual.

    `effects` is samples x columns, such as an indicator per class, and spans the intercept.
    """
    together = _rank(np.column_stack([effects, design.to_numpy()]))
    if together >= len(design):
        raise InputError(
            f"The covariates ({examples(design.columns)}) take {design.shape[1]} column(s) for "
            f"{len(design)} samples, which leaves no residual. Use fewer, or merge rare levels."
        )
    alone = _rank(np.column_stack([np.ones(len(design)), design.to_numpy()]))
    if together < alone + _rank(effects) - 1:
        raise InputError(
            f"The covariates ({examples(design.columns)}) are confounded with {name}: their "
            "effects cannot be told apart. Leave out the covariate that follows the classes."
        )


def _for_samples(samples: pd.Index, covariate: pd.Series) -> pd.Series:
    known = covariate.dropna()
    places = positions(samples, known.index)
    if (places < 0).any():
        raise InputError(
            f"{(places < 0).sum()} sample(s) have no {covariate.name!r}: "
            f"{examples(samples[places < 0])}. Fill it in, or leave those samples out."
        )
    return known.iloc[places]


def _rank(columns: np.ndarray) -> int:
    lengths = np.linalg.norm(columns, axis=0)
    return int(np.linalg.matrix_rank(columns / np.where(lengths > 0, lengths, 1)))
