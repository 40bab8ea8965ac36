"""SVM-RFE and k-TSP at the sizes of Lehtiö et al. (2021), with six classes."""

from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

import gpuomics as go
from benchmarks.harness import Case, Peer, Timing, best_of, real_data
from gpuomics.stats.splits import held_out
from gpuomics.tables.matrix import as_matrix

CLASSES, SPLITS, PEER_SPLITS, K, KEPT = 6, 100, 5, 13, 200


class Problem(NamedTuple):
    x: np.ndarray
    codes: np.ndarray
    training: np.ndarray


def load(source: str, samples: int, features: int) -> Problem:
    """Real: the most significant proteins of breast tumours, in six clusters of their own."""
    rng = np.random.default_rng(0)
    if source == "random":
        codes = np.arange(samples) % CLASSES
        x = rng.normal(size=(samples, features)) + 0.5 * rng.normal(size=(CLASSES, features))[codes]
    else:
        from sklearn.cluster import KMeans
        from sklearn.feature_selection import f_classif

        names = ("cptac_brca_prospective", "tcga_brca")
        tables = [go.read_matrix(real_data(f"{name}/protein.tsv.gz")) for name in names]
        x = (
            pd.concat([(t - t.mean()) / t.std() for t in tables])
            .dropna(axis=1)[:samples]
            .to_numpy()
        )
        codes = KMeans(CLASSES, n_init=3, random_state=0).fit_predict(x).astype(int)
        x = x[:, np.sort(np.argsort(f_classif(x, codes)[1])[:features])]
    names = pd.RangeIndex(samples)
    training = [~held_out(names, 0.2, 0, None, codes, draw) for draw in range(SPLITS)]
    return Problem((x - x.mean(axis=0)) / x.std(axis=0), codes, np.array(training))


def our_pairs(problem: Problem) -> Timing:
    x, codes, training = problem
    kept = np.ones((SPLITS, x.shape[1]), bool)
    learn = partial(go.KTSPClassifier(K, n_jobs=1).learn, as_matrix(x, "x"), codes, training, kept)
    seconds, pairs = best_of(3, learn)
    return Timing(seconds / SPLITS, np.stack(pairs[:2], axis=-1)[:PEER_SPLITS])


def numpy_pairs(problem: Problem) -> Timing:
    """Sign sums once per class in int8, and a partial sort that grows until it holds K pairs."""

    def one_split(x: np.ndarray, codes: np.ndarray) -> list[list[tuple[int, int]]]:
        ranks = rankdata(x, axis=1).astype(np.float32)
        signs, means = [], []
        for members in (ranks[codes == code] for code in range(CLASSES)):
            above = (members[:, :, None] > members[:, None]).sum(axis=0, dtype=np.int8)
            signs.append((above - above.T) / len(members))
            means.append(members.mean(axis=0, dtype=float))
        found = []
        for a, b in combinations(range(CLASSES), 2):
            shift = 1e-8 * (means[b] - means[a])
            score = (signs[b] - signs[a] + shift[:, None] - shift).ravel()
            found.append(_disjoint(score, x.shape[1]))
        return found

    x, codes, training = problem
    seconds, pairs = best_of(2, lambda: [one_split(x[t], codes[t]) for t in training[:PEER_SPLITS]])
    return Timing(seconds / PEER_SPLITS, np.array(pairs))


def _disjoint(score: np.ndarray, size: int, most: int = 4096) -> list[tuple[int, int]]:
    top = np.argpartition(score, -most)[-most:]
    pairs, used = [], set()
    for place in top[np.argsort(-score[top])].tolist():
        if used.isdisjoint(pair := divmod(place, size)):
            pairs.append(pair)
            used.update(pair)
            if len(pairs) == K:
                return pairs
    return _disjoint(score, size, 4 * most)


def same_pairs(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    same = (ours[..., :, None, :] == theirs[..., None, :, :]).all(axis=-1).any(axis=-1).mean()
    return same > 0.98, f"{same:.1%} of pairs are the same"


def our_elimination(problem: Problem) -> Timing:
    select = partial(go.SVMRFE(KEPT, step=1, C=1.0, n_jobs=1).fit, problem.x, problem.codes)
    seconds, selector = best_of(4, select)
    return Timing(seconds, selector.support_)


def library_elimination(problem: Problem) -> Timing:
    from sklearn.feature_selection import RFE
    from sklearn.svm import SVC

    selector = RFE(SVC(kernel="linear", C=1.0), n_features_to_select=KEPT, step=1)
    seconds, _ = best_of(1, partial(selector.fit, problem.x, problem.codes))
    # Its default tolerance is timed, but reorders features of nearly equal weight.
    selector.set_params(estimator__tol=1e-8).fit(problem.x, problem.codes)
    return Timing(seconds, selector.support_)


def same_features(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    shared = int((ours & theirs).sum())
    return shared >= 0.9 * KEPT, f"{shared} of {KEPT} features are the same"


CASES = [
    case
    for source in ("real", "random")
    for case in (
        Case(
            f"k-TSP, 100 splits, 136 x 760, {source}",
            partial(load, source, 136, 760),
            our_pairs,
            (Peer("NumPy, split by split", numpy_pairs, 20, 50),),
            same_pairs,
        ),
        Case(
            f"SVM-RFE to 200, step 1, 113 x 1,549, {source}",
            partial(load, source, 113, 1549),
            our_elimination,
            (Peer("scikit-learn RFE(SVC)", library_elimination, 20, 50),),
            same_features,
        ),
    )
]
