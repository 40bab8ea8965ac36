"""Tune for a GPU without one."""
