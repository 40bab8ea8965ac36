"""Where a network's nodes are drawn: each group in a disc of its own."""

from collections.abc import Mapping, Sequence

import numpy as np

from gpuomics.stats.communities import seeded_igraph

_GAP = 0.9
_MOST_FOR_SPRINGS = 400  # Kamada and Kawai's layout is the clearer, but quadratic


def place_nodes(
    groups: Mapping[str, int], edges: Sequence[tuple[str, str]]
) -> tuple[dict[str, np.ndarray], dict[int, np.ndarray]]:
    """Each node's position, and the top of each group's disc."""
    members: dict[int, list[str]] = {}
    inside: dict[int, list[tuple[str, str]]] = {}
    for node, group in sorted(groups.items()):
        members.setdefault(group, []).append(node)
    for first, second in sorted(edges):
        if groups[first] == groups[second]:
            inside.setdefault(groups[first], []).append((first, second))
    order = sorted(members, key=lambda group: (-len(members[group]), group))
    radii = np.sqrt([len(members[group]) for group in order])
    positions: dict[str, np.ndarray] = {}
    tops = {}
    for group, radius, centre in zip(order, radii, _pack(radii + _GAP), strict=True):
        points = centre + radius * _in_unit_disc(members[group], inside.get(group, []))
        positions |= dict(zip(members[group], points, strict=True))
        tops[group] = points[points[:, 1].argmax()]
    return positions, tops


def _in_unit_disc(nodes: list[str], edges: list[tuple[str, str]]) -> np.ndarray:
    import igraph

    number = {node: place for place, node in enumerate(nodes)}
    graph = igraph.Graph(len(nodes), [(number[first], number[second]) for first, second in edges])
    with seeded_igraph(0):
        points = np.array(graph.layout("kk" if len(nodes) <= _MOST_FOR_SPRINGS else "fr").coords)
    points -= points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]  # the long way is across
    distances = np.hypot(*points.T)
    # Halfway to an even spread, which opens a dense core and draws in long tails.
    even = np.sqrt((distances.argsort().argsort() + 0.5) / len(nodes))
    spread = (distances / (distances.max() or 1) + even) / 2
    return np.asarray(points * (spread / np.maximum(distances, 1e-12))[:, None])


def _pack(radii: np.ndarray) -> np.ndarray:
    """Centres of discs, each at the first free place on a spiral."""
    steps = np.arange(max(4000, 40 * len(radii)))
    spiral = np.sqrt(steps / len(steps)) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * steps)
    spiral *= 3 * np.sqrt((radii**2).sum())
    places = np.column_stack([1.3 * spiral.real, spiral.imag])
    room, centres = np.full(len(places), np.inf), []
    for radius in radii:
        centres.append(places[np.minimum(room, radius).argmax()])
        room = np.minimum(room, np.hypot(*(places - centres[-1]).T) - radius)
    return np.array(centres)
