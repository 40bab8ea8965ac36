"""Mutual information from bit planes, and the mRMR ranking that is built on it."""
