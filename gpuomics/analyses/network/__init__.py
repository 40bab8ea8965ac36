"""Gene regulatory networks, by GENIE3 and GRNBoost2."""
