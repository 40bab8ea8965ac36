"""RNA-protein correlation (Sharpnack 2018)."""
