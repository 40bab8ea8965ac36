"""A linear model per feature, over the samples where it has a value."""
