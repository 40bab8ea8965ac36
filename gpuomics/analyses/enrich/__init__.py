"""Gene sets, motifs and network modules among selected genes (Li et al., 2019)."""
