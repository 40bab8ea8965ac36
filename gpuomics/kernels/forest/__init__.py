"""Exact CART regression forests for many targets on one feature matrix."""
