"""Write ranking.tsv from train.tsv, with scikit-learn alone."""

from pathlib import Path

import pandas as pd
from sklearn.feature_selection import RFE
from sklearn.preprocessing import scale
from sklearn.svm import SVC

here = Path(__file__).parent
train = pd.read_csv(here / "train.tsv", sep="\t")
y, x = train.pop("class"), scale(train)
svm = SVC(kernel="linear", C=1, tol=1e-8)
ranking = pd.DataFrame(index=train.columns.rename("feature"))
ranking["importance_first_fit"] = (svm.fit(x, y).coef_ ** 2).sum(axis=0)
for step in (1, 4):
    ranking[f"rank_step{step}"] = RFE(svm, n_features_to_select=5, step=step).fit(x, y).ranking_
ranking.to_csv(here / "ranking.tsv", sep="\t")
