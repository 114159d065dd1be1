"""Operations on whole arrays of Shapely lines."""

import numpy as np
import shapely


def line_vertices(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """All vertices, the line of each, and the index of each line's first and last vertex."""
    points, owner = shapely.get_coordinates(lines, return_index=True)
    counts = np.bincount(owner, minlength=len(lines))
    after = np.cumsum(counts)
    return points, owner, after - counts, after - 1


def line_segments(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every straight segment as (count, 2 ends, x/y), and the line that each belongs to."""
    points, owner = shapely.get_coordinates(lines, return_index=True)
    at = np.flatnonzero(owner[:-1] == owner[1:])
    return np.stack([points[at], points[at + 1]], axis=1), owner[at]


def end_nodes(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct end points: each line's two node numbers, and each node's place."""
    points, _, first, last = line_vertices(lines)
    ends = points[np.stack([first, last], axis=1).ravel()]
    places, nodes = np.unique(ends[:, 0] + 1j * ends[:, 1], return_inverse=True)
    return nodes.reshape(-1, 2), np.stack([places.real, places.imag], axis=1)
