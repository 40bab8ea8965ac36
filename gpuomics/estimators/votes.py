"""One-versus-one votes, and the calls that follow from them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.estimators.classifier import led_by
from gpuomics.estimators.ktsp.pair_search import comparisons_of

UNCLASSIFIED = "unclassified"


class Ballot(NamedTuple):
    """A row per sample."""

    calls: np.ndarray  # places among the classes; -1 for unclassified
    votes: np.ndarray  # per class: the comparisons that it won
    margins: np.ndarray  # per comparison: positive for the later class
    coverage: np.ndarray


def count_votes(margins: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's call and votes, by the rule of Lehtiö et al. (2021).

    A margin of zero abstains. If two classes lead, their own comparison decides. If it abstained,
    or more classes lead, the call is -1.
    """
    earlier, later = np.eye(n_classes, dtype=int)[comparisons_of(n_classes).T]
    votes = (margins > 0) @ later + (margins < 0) @ earlier
    leading = votes == votes.max(axis=1, keepdims=True)
    among_leaders = np.sign(margins) * (leading @ (earlier + later).T == 2)
    direct = (among_leaders > 0) @ later + (among_leaders < 0) @ earlier
    leaders = leading.sum(axis=1)
    decided = (leaders == 1) | ((leaders == 2) & direct.any(axis=1))
    return np.where(decided, (leading + direct).argmax(axis=1), -1), votes


def svm_calls(margins: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """As `count_votes`, but what that leaves open goes to the leader with the largest margins."""
    calls, votes = count_votes(margins, n_classes)
    earlier, later = np.eye(n_classes)[comparisons_of(n_classes).T]
    leading = votes == votes.max(axis=1, keepdims=True)
    surest = np.where(leading, margins @ (later - earlier), -np.inf).argmax(axis=1)
    return np.where(calls >= 0, calls, surest), votes


def narrowest_margins(margins: np.ndarray, n_classes: int) -> np.ndarray:
    """Samples x classes: each class's margin in its worst comparison.

    That is positive only for a class that wins them all. Unlike votes, it shows how close it was.
    """
    narrowest = np.full((len(margins), n_classes), np.inf)
    for margin, (earlier, later) in zip(margins.T, comparisons_of(n_classes), strict=True):
        narrowest[:, earlier] = np.minimum(narrowest[:, earlier], -margin)
        narrowest[:, later] = np.minimum(narrowest[:, later], margin)
    return narrowest


def svm_scores(margins: np.ndarray, n_classes: int) -> np.ndarray:
    """Samples x classes, highest for the class that `svm_calls` gives."""
    return led_by(svm_calls(margins, n_classes)[0], narrowest_margins(margins, n_classes))


def called_labels(calls: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The classes of `calls`. No call is "unclassified", or among numbers -1 (lower if taken)."""
    if (calls >= 0).all():
        return np.asarray(classes[calls])
    if classes.dtype.kind in "biuf":
        return np.asarray(np.append(classes, min(-1, int(classes.min()) - 1))[calls])
    return np.asarray(np.append(classes.astype(object), UNCLASSIFIED)[calls])


def refuse_reserved(classes: Any) -> None:
    """A class of that name could not be told from a sample without a call."""
    if UNCLASSIFIED in list(classes):
        raise InputError(
            f"A class is named {UNCLASSIFIED!r}, which stands for no call. Leave those samples' "
            "labels empty, or rename the class."
        )


def ballot_table(ballot: Ballot, samples: pd.Index, classes: np.ndarray) -> pd.DataFrame:
    """Per sample: the class, the coverage, each class's votes and each comparison's margin."""
    columns = {"class": called_labels(ballot.calls, classes.astype(str))}
    columns["coverage"] = ballot.coverage
    columns |= {f"votes_{name}": ballot.votes[:, place] for place, name in enumerate(classes)}
    for place, (a, b) in enumerate(classes[comparisons_of(len(classes))]):
        columns[f"margin_{b}-{a}"] = ballot.margins[:, place]
    return pd.DataFrame(columns, samples.rename("sample"))
