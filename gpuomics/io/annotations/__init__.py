"""The smaller tables beside a matrix: labels, lists, gene sets and networks."""
