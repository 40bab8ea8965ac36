"""Checks of a cohort's samples: swaps, mismatches, duplicates and outliers."""
