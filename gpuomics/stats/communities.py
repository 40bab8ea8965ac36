"""Communities of a network, found by igraph."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.tables.names import seeded_order

Method = Literal["leiden", "greedy", "girvan-newman"]

LEIDEN_STARTS = 10
MOST_EDGES_TO_CUT = 5000  # Girvan-Newman's time grows with edges squared times nodes


def communities(
    edges: pd.DataFrame, method: Method = "leiden", resolution: float = 1.0, random_state: int = 0
) -> tuple[pd.Series, float]:
    """Each gene's community, numbered from 1 by falling size, and the partition's modularity.

    `edges` has `gene_a`, `gene_b` and a positive `weight`, and lists each pair once.
    """
    import igraph

    if method != "leiden" and resolution != 1:
        raise InputError("Only the leiden method has a resolution. Leave one of the two out.")
    if method == "girvan-newman" and len(edges) > MOST_EDGES_TO_CUT:
        raise InputError(
            f"girvan-newman takes at most {MOST_EDGES_TO_CUT:,} edges, and these genes have "
            f"{len(edges):,}. Use leiden or greedy, or select fewer genes."
        )
    genes = pd.Index(sorted({*edges["gene_a"], *edges["gene_b"]}), dtype=object)
    genes = genes[seeded_order(genes, random_state, "communities")]
    ends = np.sort([genes.get_indexer(edges[end]) for end in ("gene_a", "gene_b")], axis=0)
    order = np.lexsort(ends)
    graph = igraph.Graph(len(genes), ends.T[order].tolist())
    weights = edges["weight"].to_numpy(float)[order].tolist()
    with seeded_igraph(random_state):
        if method == "leiden":
            found = [
                graph.community_leiden("modularity", weights, resolution, n_iterations=10)
                for _ in range(LEIDEN_STARTS)
            ]
        elif method == "greedy":
            found = [graph.community_fastgreedy(weights).as_clustering()]
        else:
            found = [graph.community_edge_betweenness(directed=False).as_clustering()]
    best = max(found, key=lambda one: graph.modularity(one.membership, weights, resolution))
    parts = sorted((sorted(genes[part]) for part in best), key=lambda part: (-len(part), part))
    numbers = {gene: number for number, part in enumerate(parts, 1) for gene in part}
    return pd.Series(numbers), float(graph.modularity(best.membership, weights))


@contextmanager
def seeded_igraph(seed: int) -> Iterator[None]:
    """igraph draws from one generator per process: by default, Python's own."""
    import igraph

    igraph.set_random_number_generator(random.Random(seed))
    try:
        yield
    finally:
        igraph.set_random_number_generator(random)
