"""Checks and timings of this machine, and simulated cohorts to try it on."""
