"""The scikit-learn estimators that belong to no single analysis, and what all estimators share."""
