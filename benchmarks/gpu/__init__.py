"""Everything that needs a GPU, for a machine that may be bare, offline and lent for minutes."""
