"""Lines that connect where they share an end point, and the clean-up of a traced skeleton."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fieldapp.extraction.tracing import merge_lines
from fieldapp.geometry import end_nodes, line_vertices, make_lines


def spurs(lines: np.ndarray, shortest: float) -> np.ndarray:
    """Mark short dead ends off junctions, and tiny loops. Isolated pieces are not spurs."""
    nodes, _ = end_nodes(lines)
    degree = np.bincount(nodes.ravel())[nodes]
    length = shapely.length(lines)
    spur = (degree.min(axis=1) == 1) & (degree.max(axis=1) > 2) & (length < shortest)
    return spur | (nodes[:, 0] == nodes[:, 1]) & (length < 2 * shortest)


def prune_spurs(lines: np.ndarray, shortest: float) -> np.ndarray:
    return merge_lines(lines[~spurs(lines, shortest)])


def clusters(pairs: np.ndarray, count: int) -> np.ndarray:
    """Number the groups that these pairs link, for each of `count` items."""
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def piece_lengths(lines: np.ndarray, counted: np.ndarray | bool = True) -> np.ndarray:
    """For each line, the length of the `counted` lines in its connected piece."""
    nodes, places = end_nodes(lines)
    piece = clusters(nodes, len(places))[nodes[:, 0]]
    return np.bincount(piece, shapely.length(lines) * counted)[piece]


def merge_junctions(lines: np.ndarray, within: float) -> np.ndarray:
    """Make one junction of the cluster that thinning leaves at a crossroads."""
    if len(lines) == 0:
        return lines
    nodes, places = end_nodes(lines)
    degree = np.bincount(nodes.ravel())[nodes]
    inner = (degree.min(axis=1) > 2) & (shapely.length(lines) < within)
    cluster = clusters(nodes[inner], len(places))
    sums = np.stack([np.bincount(cluster, axis) for axis in places.T], axis=1)
    centres = sums / np.bincount(cluster)[:, None]
    # A long chain of close junctions is a street with many turnings, and must keep its length.
    sprawl = np.bincount(cluster, np.hypot(*(places - centres[cluster]).T) > within) > 0
    places = np.where(sprawl[cluster, None], places, centres[cluster])
    kept = ~inner | sprawl[cluster[nodes[:, 0]]]
    points, owner, first, last = line_vertices(lines[kept])
    points[first], points[last] = places[nodes[kept, 0]], places[nodes[kept, 1]]
    return merge_lines(make_lines(points, owner))


def smooth(lines: np.ndarray, pixel: float) -> np.ndarray:
    """Remove the staircase of lines traced through pixels of this size. End points stay put."""
    points, owner, first, last = line_vertices(lines)
    inner = np.ones(len(points), bool)
    inner[first] = inner[last] = False
    at = np.flatnonzero(inner)
    for _ in range(4):
        points[at] = (points[at - 1] + points[at] + points[at + 1]) / 3
    simple = shapely.simplify(make_lines(points, owner), pixel / 2, preserve_topology=False)
    return simple[shapely.length(simple) > 0]
