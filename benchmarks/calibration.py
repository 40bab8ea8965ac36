"""python -m benchmarks.calibration: how well calibrated each classifier is, and at what cost."""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import gpuomics as go
from benchmarks.harness import real_data
from gpuomics.stats.calibration import calibration_error

COHORTS = {"MSI": ("cptac_coad", "msi"), "PAM50": ("cptac_brca_prospective", "pam50")}
PANEL = {"max_features": 30, "n_folds": 5}
CLASSIFIERS = {
    "IntegrativeBiomarker": go.IntegrativeBiomarker(),
    "BaggedLinearSVC": go.BaggedLinearSVC(),
    "KTSPClassifier": go.KTSPClassifier(),
    "SVMRFE": go.SVMRFE(50, step=0.2),
    "SubtypeSVM": go.SubtypeSVM(50, step=0.2),
    **{
        f"PanelClassifier, {name}": go.PanelClassifier(name, **PANEL)
        for name in ("svm", "knn", "dagging", "forest")
    },
}


def cohort(folder: str, label: str, both_layers: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """500 proteins that have no missing values, and the classes with at least 10 tumours."""
    y = pd.read_csv(real_data(f"{folder}/labels.tsv"), sep="\t", index_col=0)[label].dropna()
    names = ("rna", "protein") if both_layers else ("protein",)
    layers = {name: go.read_matrix(real_data(f"{folder}/{name}.tsv.gz")) for name in names}
    x = pd.concat(layers, axis=1, join="inner").dropna(axis=1)
    y = y[y.index.isin(x.index) & (y.map(y.value_counts()) >= 10)]
    genes = x["protein"].columns.intersection(x[names[0]].columns).to_series()
    x = x.loc[y.index, (slice(None), genes.sample(500, random_state=0))]
    return x if both_layers else x["protein"], y.to_numpy(object)


def error(model: Any, x: pd.DataFrame, labellings: list[np.ndarray]) -> float:
    """Of the worst class, over 3-fold cross-validations that are pooled."""
    found = np.concatenate(
        [
            cross_val_predict(
                model,
                x,
                y,
                cv=StratifiedKFold(3, shuffle=True, random_state=seed),
                method="predict_proba",
            )
            for seed, y in enumerate(labellings)
        ]
    )
    truth = np.concatenate(labellings)
    return max(
        calibration_error(p, truth == name)
        for p, name in zip(found.T, np.unique(truth), strict=True)
    )


def cost(model: Any, x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    """Processor time, the least of three runs."""
    times = []
    for _ in range(3):
        began = time.process_time()
        fitted = clone(model).fit(x, y)
        between = time.process_time()
        assert fitted.calibrator_ is not None
        times.append((between - began, time.process_time() - between))
    return dict(zip(("fit, ms", "calibration, ms"), 1e3 * np.min(times, axis=0), strict=True))


def main(repeats: int) -> None:
    rng, rows = np.random.default_rng(0), {}
    for title, source in COHORTS.items():
        proteins = cohort(*source, both_layers=False)
        for name, model in CLASSIFIERS.items():
            several = len(set(proteins[1])) > 2
            if several and not model.__sklearn_tags__().classifier_tags.multi_class:
                continue
            x, y = cohort(*source, True) if name == "IntegrativeBiomarker" else proteins
            model.set_params(n_jobs=1)
            rows[title, name] = {
                "shuffled": error(model, x, [rng.permutation(y) for _ in range(repeats)]),
                "real": error(model, x, [y] * repeats),
            } | cost(model, x, y)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    main(parser.parse_args().repeats)
