"""Score every protein, detected or not, from lists of observed and unobserved ones."""
