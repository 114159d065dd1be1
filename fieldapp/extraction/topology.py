"""Lines that connect where they share an end point, and the clean-up of a traced skeleton."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fieldapp.extraction.tracing import merge_lines
from fieldapp.geometry import end_nodes, line_vertices


def prune_spurs(lines: np.ndarray, shortest: float, keep: np.ndarray | None = None) -> np.ndarray:
    """Drop short dead ends off junctions, and tiny loops. Isolated pieces stay.

    `keep` marks lines that are spared whatever their length.
    """
    nodes, _ = end_nodes(lines)
    degree = np.bincount(nodes.ravel())[nodes]
    length = shapely.length(lines)
    spur = (degree.min(axis=1) == 1) & (degree.max(axis=1) > 2) & (length < shortest)
    loop = (nodes[:, 0] == nodes[:, 1]) & (length < 2 * shortest)
    dropped = spur | loop
    return merge_lines(lines[~dropped if keep is None else ~dropped | keep])


def merge_junctions(lines: np.ndarray, within: float) -> np.ndarray:
    """Make one junction of the cluster that thinning leaves at a crossroads."""
    nodes, places = end_nodes(lines)
    degree = np.bincount(nodes.ravel())[nodes]
    inner = (degree.min(axis=1) > 2) & (shapely.length(lines) < within)
    links = coo_array((np.ones(inner.sum()), tuple(nodes[inner].T)), shape=(len(places),) * 2)
    _, cluster = connected_components(links, directed=False)
    centres = np.stack([np.bincount(cluster, axis) for axis in places.T], axis=1)
    centres /= np.bincount(cluster)[:, None]
    # A long chain of close junctions is a street with many turnings, and must keep its length.
    sprawl = np.bincount(cluster, np.hypot(*(places - centres[cluster]).T) > within) > 0
    places = np.where(sprawl[cluster, None], places, centres[cluster])
    kept = ~inner | sprawl[cluster[nodes[:, 0]]]
    points, owner, first, last = line_vertices(lines[kept])
    points[first], points[last] = places[nodes[kept, 0]], places[nodes[kept, 1]]
    return merge_lines(shapely.linestrings(points, indices=owner))


def smooth(lines: np.ndarray, pixel: float) -> np.ndarray:
    """Remove the staircase of lines traced through pixels of this size. End points stay put."""
    points, owner, first, last = line_vertices(lines)
    inner = np.ones(len(points), bool)
    inner[first] = inner[last] = False
    at = np.flatnonzero(inner)
    for _ in range(4):
        points[at] = (points[at - 1] + points[at] + points[at + 1]) / 3
    simple = shapely.simplify(
        shapely.linestrings(points, indices=owner), pixel / 2, preserve_topology=False
    )
    return simple[shapely.length(simple) > 0]
