"""mRMR ranking, and incremental selection of a panel from it."""
