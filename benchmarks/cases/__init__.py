"""A module per method, each with a list of `CASES`."""
