"""Recursive feature elimination around one-versus-one linear SVMs."""
