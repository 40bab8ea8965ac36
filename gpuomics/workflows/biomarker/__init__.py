"""The integrative RNA-protein biomarker (Sharpnack 2018)."""
