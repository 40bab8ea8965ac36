"""Bags of linear SVMs: each is drawn, standardised and solved on its own."""
