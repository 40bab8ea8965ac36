"""A biomarker from the coupling of RNA and protein (Sharpnack et al., 2018)."""
