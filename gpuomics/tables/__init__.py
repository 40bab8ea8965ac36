"""Labelled tables, on the host or the GPU: naming, joining and scaling."""
