"""Whether a map lets a vehicle along a labelled stretch, and whether it marks it as blocked."""

import numpy as np
import shapely

from fieldapp.extraction.topology import clusters
from fieldapp.geometry import end_nodes
from fieldapp.maps.roadmap import BLOCKED
from fieldapp.maps.table import Table

CORRIDOR_M = 8.0


def drivable(stretch: shapely.LineString, roads: Table) -> bool:
    """Whether roads that are not blocked join its two ends without leaving its corridor."""
    usable = roads.geometry[roads["status"] != BLOCKED]
    parts = shapely.get_parts(shapely.intersection(usable, stretch.buffer(CORRIDOR_M)))
    parts = parts[shapely.length(parts) > 0]
    nodes, places = end_nodes(parts)
    piece = clusters(nodes, len(places))[nodes[:, 0]]
    start, end = (
        piece[shapely.dwithin(parts, shapely.get_point(stretch, n), CORRIDOR_M)] for n in (0, -1)
    )
    return bool(np.isin(start, end).any())


def marked(stretch: shapely.LineString, roads: Table) -> bool:
    corridor = stretch.buffer(CORRIDOR_M, cap_style="flat")
    return bool(shapely.intersects(roads.geometry[roads["status"] == BLOCKED], corridor).any())


def count_blockages(roads: Table) -> int:
    """Blocked stretches that touch count as one."""
    nodes, places = end_nodes(roads.geometry[roads["status"] == BLOCKED])
    return len(np.unique(clusters(nodes, len(places))))
