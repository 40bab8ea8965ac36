"""Correlations of many pairs of rows under many weightings of the samples."""
