"""Average Path Length Similarity, SpaceNet's measure of how well one road graph routes as another.

1. Lines connect where they share a vertex, and are merged into edges from junction to junction.
2. Control points lie at every junction and end, at the middle of edges of 37.5-50 m, and where
   they cut longer edges into ceil(length / 50 m) equal parts.
3. Each is snapped to the nearest place on the other graph, if that is within 4 m.
4. Every connected pair costs min(1, |L - L'| / L), or 1 if the other graph does not join them.
5. The score is the harmonic mean of one minus the mean penalty, taken in both directions.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from fieldapp.extraction.tracing import merge_lines
from fieldapp.geometry import end_nodes, line_segments

SPACING_M = 50.0
SHORTEST_CUT_M = 37.5
SNAP_M = 4.0
PAIRS_AT_ONCE = 250_000


@dataclass(frozen=True)
class _Points:
    """Places on a graph: the edge of each, and the cost from it to that edge's two ends."""

    edge: np.ndarray
    to_ends: np.ndarray


class _Graph:
    """Edges from junction to junction, weighed by length or, given speeds, by travel time.

    Only junctions are nodes. A path between two points leaves and enters by the ends of their
    edges, so the search does not grow with the number of vertices or control points.
    """

    def __init__(self, lines: np.ndarray, speeds: np.ndarray | None) -> None:
        segments, pace = _distinct_segments(lines, speeds)
        self.edges = merge_lines(shapely.linestrings(segments))  # rule 1
        self.nodes, self.places = end_nodes(self.edges)
        self.length_m = shapely.length(self.edges)

        # Speed may change within an edge. With all edges laid end to end on one axis, the cost
        # up to any place is a single interpolation.
        merged, _ = line_segments(self.edges)
        pace = pace[np.argsort(_sorted_distinct(merged))]
        steps_m = np.hypot(*(merged[:, 1] - merged[:, 0]).T)
        self._axis_m = np.append(0, np.cumsum(steps_m))
        self._axis_cost = np.append(0, np.cumsum(steps_m * pace))
        self._bounds_m = np.append(0, np.cumsum(self.length_m))
        self._bounds_cost = np.interp(self._bounds_m, self._axis_m, self._axis_cost)
        self._links = _cheapest_links(self.nodes, np.diff(self._bounds_cost), len(self.places))

    def control_points(self) -> tuple[_Points, np.ndarray]:
        """The points of rule 2, and the same as Shapely points."""
        parts = np.maximum(np.ceil(self.length_m / SPACING_M), 2).astype(int)
        cuts = np.where(self.length_m < SHORTEST_CUT_M, 0, parts - 1)
        cut_edge = np.repeat(np.arange(len(cuts)), cuts)
        rank = np.arange(len(cut_edge)) - (np.cumsum(cuts) - cuts)[cut_edge] + 1
        node_edge, node_end = np.divmod(np.unique(self.nodes, return_index=True)[1], 2)
        edge = np.append(node_edge, cut_edge)
        along_m = np.append(node_end, rank / parts[cut_edge]) * self.length_m[edge]
        # In order of edge, a chunk of points needs searches from only a few junctions.
        order = np.argsort(edge, kind="stable")
        edge, along_m = edge[order], along_m[order]
        return self._at(edge, along_m), shapely.line_interpolate_point(self.edges[edge], along_m)

    def snap(self, places: np.ndarray) -> _Points:
        """The nearest point to each place (rule 3). One too far away can reach nothing."""
        found, nearest = shapely.STRtree(self.edges).query_nearest(
            places, max_distance=SNAP_M, all_matches=False
        )
        edge, along_m = np.zeros(len(places), int), np.zeros(len(places))
        edge[found] = nearest
        along_m[found] = shapely.line_locate_point(self.edges[nearest], places[found])
        to_ends = np.full((len(places), 2), np.inf)
        to_ends[found] = self._at(edge, along_m).to_ends[found]
        return _Points(edge, to_ends)

    def path_costs(self, points: _Points, rows: slice) -> np.ndarray:
        """The cheapest path from each point in `rows` to each point from there onwards."""
        edge, to_ends = points.edge[rows.start :], points.to_ends[rows.start :]
        from_edge, from_ends = points.edge[rows], points.to_ends[rows]
        sources, source = np.unique(self.nodes[from_edge].ravel(), return_inverse=True)
        searched = dijkstra(self._links, indices=sources)
        to_nodes = (searched[source.reshape(-1, 2)] + from_ends[:, :, None]).min(axis=1)
        first, last = self.nodes[edge].T
        costs = np.minimum(to_nodes[:, first] + to_ends[:, 0], to_nodes[:, last] + to_ends[:, 1])
        row, column = np.nonzero((from_edge[:, None] == edge) & np.isfinite(from_ends[:, :1]))
        direct = np.abs(from_ends[row, 0] - to_ends[column, 0])
        costs[row, column] = np.minimum(costs[row, column], direct)
        return costs

    def _at(self, edge: np.ndarray, along_m: np.ndarray) -> _Points:
        cost = np.interp(self._bounds_m[edge] + along_m, self._axis_m, self._axis_cost)
        return _Points(edge, np.abs(self._bounds_cost[edge[:, None] + [0, 1]] - cost[:, None]))


def apls(
    truth: np.ndarray,
    proposal: np.ndarray,
    *,
    truth_speeds: np.ndarray | None = None,
    proposal_speeds: np.ndarray | None = None,
) -> float:
    """Score lines in metres from 0 to 1. With a speed for each line, this is APLS_time.

    Speeds may be in any one unit. Finding no road where there is none scores 1.
    """
    if (truth_speeds is None) != (proposal_speeds is None):
        raise ValueError("APLS_time needs both truth_speeds and proposal_speeds.")
    has_road = [bool(shapely.length(lines).sum() > 0) for lines in (truth, proposal)]
    if not all(has_road):
        return float(not any(has_road))
    graphs = _Graph(truth, truth_speeds), _Graph(proposal, proposal_speeds)
    forward, backward = _similarity(*graphs), _similarity(*graphs[::-1])
    return 2 * forward * backward / (forward + backward) if forward and backward else 0.0  # rule 5


def _similarity(graph: _Graph, other: _Graph) -> float:
    """One minus the mean penalty of `graph`'s paths when they are driven on `other`."""
    points, places = graph.control_points()
    snapped = other.snap(places)
    step = max(1, PAIRS_AT_ONCE // max(len(places), len(other.places)))
    penalty, pairs = 0.0, 0
    for start in range(0, len(places), step):
        rows = slice(start, start + step)
        wanted, found = graph.path_costs(points, rows), other.path_costs(snapped, rows)
        # Roads are two-way, so each pair is needed only once.
        joined = np.triu(np.isfinite(wanted) & (wanted > 0), 1)
        wanted, found = wanted[joined], found[joined]
        penalty += np.minimum(1, np.abs(wanted - found) / wanted).sum()  # rule 4
        pairs += len(wanted)
    # A lone ring too short to be cut has one control point, and so no path to get wrong.
    return float(1 - penalty / pairs) if pairs else float(np.isfinite(snapped.to_ends).mean())


def _distinct_segments(
    lines: np.ndarray, speeds: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Straight segments in the order of `_sorted_distinct`, and the cost of a metre of each.

    A segment drawn twice is one road, with the higher of its speeds.
    """
    speeds = np.ones(len(lines)) if speeds is None else np.asarray(speeds, float)
    if speeds.shape != (len(lines),) or not np.all(np.isfinite(speeds) & (speeds > 0)):
        raise ValueError(f"Give one positive speed for each of the {len(lines)} lines.")
    segments, owner = line_segments(lines)
    kept = np.flatnonzero((segments[:, 0] != segments[:, 1]).any(axis=1))
    kept = kept[np.argsort(-speeds[owner[kept]], kind="stable")]
    kept = kept[_sorted_distinct(segments[kept])]
    return segments[kept], 1 / speeds[owner[kept]]


def _sorted_distinct(segments: np.ndarray) -> np.ndarray:
    """The index of each segment's first appearance, in an order set by its two ends alone."""
    ends = np.sort(segments[..., 0] + 1j * segments[..., 1], axis=1)
    order = np.lexsort(ends.T)
    return order[np.append(True, (ends[order[1:]] != ends[order[:-1]]).any(axis=1))]


def _cheapest_links(nodes: np.ndarray, costs: np.ndarray, count: int) -> csr_array:
    """A two-way matrix of the cheapest among parallel edges, which SciPy would add together."""
    order = np.argsort(np.tile(costs, 2))
    both_ways = np.concatenate([nodes, nodes[:, ::-1]])[order]
    pairs, first = np.unique(both_ways, axis=0, return_index=True)
    return csr_array((np.tile(costs, 2)[order][first], tuple(pairs.T)), shape=(count, count))
