"""Ranking by maximum relevance and minimum redundancy."""
