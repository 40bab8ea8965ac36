import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC


def objective_gaps(model, x, y):
    """How far each bag's objective is above a tightly converged LinearSVC's, relatively."""
    gaps = []
    for rows, counts, features, weights, intercept, *_ in zip(*model.bags_, strict=True):
        rows = rows.repeat(abs(counts))
        scaler, signs = StandardScaler(), np.where(y[rows], 1, -1)
        z = scaler.fit_transform(x[np.ix_(rows, features)])
        peer = LinearSVC(C=model.C, loss=model.loss, tol=1e-8, max_iter=10**6, random_state=0)
        peer.fit(z, signs)
        ours, theirs = (
            (w @ w + b * b) / 2
            + model.C
            * (np.maximum(0, 1 - signs * (z @ w + b)) ** (2 - (model.loss == "hinge"))).sum()
            for w, b in (
                (weights * scaler.scale_, intercept + weights @ scaler.mean_),
                (peer.coef_[0], peer.intercept_[0]),
            )
        )
        gaps.append(ours / theirs - 1)
    return np.array(gaps)
