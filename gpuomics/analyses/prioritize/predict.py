"""Apply saved bagged SVMs to new rows."""

import pandas as pd

from gpuomics.estimators.classifier import two_sided
from gpuomics.estimators.svm.bagged import BaggedLinearSVC
from gpuomics.preparation.new_samples import only_table
from gpuomics.results.plots import Histogram
from gpuomics.results.result import Dropped, Result
from gpuomics.tables.matrix import Matrix
from gpuomics.tables.names import positions


def predict(model: BaggedLinearSVC, tables: dict[str, Matrix]) -> Result:
    """The model's features may head the file's columns, as panel genes do, or else its rows."""
    x = only_table(model, tables)
    in_columns, in_rows = (
        (positions(model.features_, names) >= 0).sum() for names in (x.samples, x.features)
    )
    kind = "protein" if in_columns else "sample"
    # Panel genes are also among the proteins, so shares tell the sides apart where counts tie.
    if in_columns and in_columns / len(x.samples) >= in_rows / len(x.features):
        x = Matrix(x.values.T, x.features, x.samples, x.source)
    dropped = Dropped()
    if model.named_features_:
        unused = x.features[positions(x.features, model.features_) < 0]
        dropped.add("feature", unused, "the model was not fitted on it")
    score = model.decision_function(x)
    predicted = model.classes_[(score > 0).astype(int)]
    table = pd.DataFrame({"score": score, "predicted": predicted}).rename_axis(kind)
    table = pd.concat([table, model.probability_table(two_sided(score), table.index)], axis=1)
    return Result(
        title="Scores from bagged SVMs",
        answer=f"Scored {len(table):,} {kind}s, of which {(score > 0).sum():,} are above zero.",
        summary={"n_scored": len(table), "n_positive": int((score > 0).sum())},
        tables={"predictions": table},
        methods=f"The score is the mean decision value of all {model.n_estimators} linear SVMs, so "
        "it is not out of bag for a row that they were fitted on. The method follows Wong et al. "
        "(2023).",
        dropped=dropped,
        plots=[
            Histogram(
                "Scores",
                f"Above zero, the class is {model.classes_[1]}.",
                "score",
                f"{kind}s",
                {"score": score.to_numpy()},
                name="scores",
            )
        ],
    )
