"""Batched numerics: arrays in, arrays out."""
