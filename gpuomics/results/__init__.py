"""What an analysis returns, and its figures, report and folder."""
