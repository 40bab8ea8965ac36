"""Position weight matrices along sequences."""
