"""Forests and proteome models on untuned inputs, beside a scikit-learn model per target."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict

import gpuomics as go
from benchmarks.cases.forests import DEEP, SHALLOW, Problem, compare
from benchmarks.harness import Case, Peer, Timing, best_of
from benchmarks.shapes import Shape, inputs, variations

TREES = 25
USUAL = Shape(151, 1201, targets=37)
TALL = Shape(10_007, 23, targets=3)
OTHER_SETTINGS = {
    "all features, full depth": {"max_depth": None, "max_features": 1.0},
    "a third of the features, depth 6": {"max_depth": 6, "max_features": 1 / 3},
    "leaves of 10": {"max_depth": None, "max_features": 1.0, "min_samples_leaf": 10},
    "no bootstrap": DEEP | {"bootstrap": False, "min_samples_leaf": 3},
}


def load(shape: Shape, settings: dict[str, Any]) -> Problem:
    """Only targets may be missing."""
    x, y = inputs(shape._replace(missing=0)).x, inputs(shape).y
    return Problem(x, y, settings | {"n_estimators": TREES}, min(2, shape.targets))


def ours(problem: Problem) -> Timing:
    """Fit and predict. Also returns a second seed's predictions."""
    x, y, settings, compared = problem
    other = go.PerGeneForest(random_state=1, **settings).fit(x, y[:, :compared]).predict(x)
    seconds, fitted = best_of(
        2, lambda: go.PerGeneForest(n_jobs=1, **settings).fit(x, y).predict(x)
    )
    return Timing(seconds / y.shape[1], (fitted, other))


def scikit_learn(problem: Problem) -> Timing:
    x, y, settings, compared = problem

    def fitted(target: np.ndarray) -> np.ndarray:
        known = ~np.isnan(target)
        forest = RandomForestRegressor(random_state=0, **settings)
        return forest.fit(x[known], target[known]).predict(x)

    seconds, columns = best_of(1, lambda: list(map(fitted, y.T[:compared])))
    return Timing(seconds / compared, np.column_stack(columns))


def load_cohort(shape: Shape) -> tuple[np.ndarray, ...]:
    """Training RNA and protein, then 50 further samples of each."""
    x, y, _ = inputs(shape._replace(samples=shape.samples + 50))
    return x[50:], y[50:], x[:50], y[:50]


def mean_r(predicted: np.ndarray, observed: np.ndarray) -> float:
    pairs = zip(predicted.T, observed.T, ~np.isnan(observed.T), strict=False)
    return float(np.mean([np.corrcoef(p[known], o[known])[0, 1] for p, o, known in pairs]))


def our_proteome(model: str, cohort: tuple[np.ndarray, ...]) -> Timing:
    x, y, new, observed = cohort
    predictor = go.ProteomePredictor(model, n_estimators=TREES, n_jobs=1)
    seconds, predicted = best_of(2, lambda: predictor.fit(x, y).predict(new))
    return Timing(seconds / y.shape[1], (predicted, observed))


def loop_of_models(model: str, cohort: tuple[np.ndarray, ...]) -> Timing:
    """The least that each protein needs: a forest, or a ridge and its errors in 5 folds."""
    x, y, new, _ = cohort
    mean = np.nanmean(x, axis=0)
    x, new = np.nan_to_num(x - mean), np.nan_to_num(new - mean)
    if model == "ridge":
        peer, count = RidgeCV(x.shape[1] * 2.0 ** np.arange(-5, 7)), min(2, y.shape[1])
    else:
        peer, count = RandomForestRegressor(TREES, max_depth=3, random_state=0), 1

    def predicted(target: np.ndarray) -> np.ndarray:
        known = ~np.isnan(target)
        if model == "ridge":
            cross_val_predict(peer, x[known], target[known])
        return peer.fit(x[known], target[known]).predict(new)

    seconds, columns = best_of(1, lambda: list(map(predicted, y.T[:count])))
    return Timing(seconds / count, np.column_stack(columns))


def as_accurate(own: tuple[np.ndarray, np.ndarray], theirs: np.ndarray) -> tuple[bool, str]:
    """The models differ, so ours must predict new samples at least about as well."""
    predicted, observed = own
    our_r, their_r = mean_r(predicted[:, : theirs.shape[1]], observed), mean_r(theirs, observed)
    return our_r > their_r - 0.15, f"held-out r {our_r:.2f} against {their_r:.2f}"


_SHAPES = variations(USUAL, targets=True) | {"tall": TALL}
_FORESTS = {
    **{
        f"{kind}, {variation}": (shape, settings)
        for kind, settings in {"depth 3": SHALLOW, "full depth, sqrt": DEEP}.items()
        for variation, shape in _SHAPES.items()
    },
    **{
        f"{kind}, {variation}": (_SHAPES[variation], settings)
        for kind, settings in OTHER_SETTINGS.items()
        for variation in ("odd sizes", "heavy ties")
    },
}
_RATIOS = {"full depth, sqrt, tall": (6, 15)}  # must and goal; the others must only not be slower
CASES = [
    *(
        Case(
            f"wide, forests, {name}",
            partial(load, *problem),
            ours,
            (Peer("scikit-learn", scikit_learn, *_RATIOS.get(name, (1,))),),
            compare,
        )
        for name, problem in _FORESTS.items()
    ),
    *(
        Case(
            f"wide, proteome, {model}, {variation}",
            partial(load_cohort, shape),
            partial(our_proteome, model),
            (Peer("scikit-learn", partial(loop_of_models, model), 1),),
            as_accurate,
        )
        for model in ("stack", "ridge", "paper")
        for variation, shape in variations(USUAL._replace(targets=101), targets=True).items()
    ),
]
