"""Shortest ways between places that lie part of the way along roads.

Costs are an array of (roads, 2): the whole road in the direction of its line, then against it.
Infinity closes a direction. Only the costs change between searches, so the graph is built once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from fieldapp.geometry import end_nodes, ranks


@dataclass(frozen=True)
class Spot:
    """A place on a road: its row, and the fraction of its length from its first vertex."""

    row: int
    along: float


@dataclass(frozen=True)
class Way:
    """Pieces of road in the order travelled, each from one fraction of its length to another."""

    rows: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def on(cls, row: int, start: float, end: float) -> "Way":
        """One piece; or none if it has no length, so that a junction belongs to all its roads."""
        count = int(start != end)
        return cls(np.full(count, row), np.full(count, float(start)), np.full(count, float(end)))

    @classmethod
    def join(cls, ways: Sequence["Way"]) -> "Way":
        parts = zip(*((way.rows, way.start, way.end) for way in ways), strict=True)
        return cls(*map(np.concatenate, parts))

    @property
    def backward(self) -> np.ndarray:
        return self.end < self.start

    @property
    def shares(self) -> np.ndarray:
        return np.abs(self.end - self.start)

    def cost(self, costs: np.ndarray) -> float:
        return float(np.sum(costs[self.rows, self.backward.astype(int)] * self.shares))


class Graph:
    def __init__(self, lines: np.ndarray) -> None:
        self.ends, places = end_nodes(lines)
        self.node_count = len(places)
        # Arc 2r runs along road r and arc 2r + 1 against it, which is the order of `costs.ravel()`.
        # Parallel roads stay as separate entries of the matrix, and Dijkstra tries each.
        tails = self.ends.ravel()
        self._arcs = np.argsort(tails, kind="stable")
        self._heads = self.ends[:, ::-1].ravel()[self._arcs]
        self._first = np.searchsorted(tails[self._arcs], np.arange(self.node_count + 1))

    def pieces(self, rows: np.ndarray) -> np.ndarray:
        """A number for each node, shared by those that these roads join in either direction."""
        tails, heads = self.ends[rows].T
        links = csr_array((np.ones(len(tails)), (tails, heads)), (self.node_count,) * 2)
        return connected_components(links, directed=False)[1]

    def way(self, costs: np.ndarray, spots: Sequence[Spot]) -> Way | None:
        """The cheapest way through these spots in order, if there is one."""
        legs = []
        for start, goal in pairwise(spots):
            if (leg := self.leg(costs, start, goal)) is None:
                return None
            legs.append(leg)
        return Way.join(legs)

    def leg(self, costs: np.ndarray, start: Spot, goal: Spot) -> Way | None:
        totals, previous = self._search(costs, start)
        direct = Way.on(start.row, start.along, goal.along)
        direct_cost = direct.cost(costs) if start.row == goal.row else np.inf
        arrivals = [Way.on(goal.row, side, goal.along) for side in (0, 1)]
        arrival_costs = totals[self.ends[goal.row]] + [way.cost(costs) for way in arrivals]
        side = int(np.argmin(arrival_costs))
        if direct_cost <= arrival_costs[side]:
            return direct if np.isfinite(direct_cost) else None

        nodes = [self.ends[goal.row, side]]
        while previous[nodes[-1]] != self.node_count:
            nodes.append(previous[nodes[-1]])
        nodes.reverse()
        exits = [
            Way.on(start.row, start.along, end)
            for end in (0, 1)
            if self.ends[start.row, end] == nodes[0]  # both, on a ring
        ]
        leaving = min(exits, key=lambda way: way.cost(costs))
        return Way.join([leaving, self._through(costs, np.array(nodes)), arrivals[side]])

    def reached(self, costs: np.ndarray, start: Spot) -> np.ndarray:
        """Which roads can be travelled from end to end, setting out from `start`."""
        totals, _ = self._search(costs, start)
        return np.isfinite(totals[self.ends] + costs).any(axis=1)

    def _search(self, costs: np.ndarray, start: Spot) -> tuple[np.ndarray, np.ndarray]:
        """Dijkstra from one extra node, which stands for `start` and leads to its road's ends."""
        exits = [Way.on(start.row, start.along, side).cost(costs) for side in (0, 1)]
        matrix = csr_array(
            (
                np.append(costs.ravel()[self._arcs], exits),
                np.append(self._heads, self.ends[start.row]).astype(np.int32),
                np.append(self._first, len(self._arcs) + 2).astype(np.int32),
            ),
            (self.node_count + 1,) * 2,
        )
        return dijkstra(matrix, indices=self.node_count, return_predecessors=True)

    def _through(self, costs: np.ndarray, nodes: np.ndarray) -> Way:
        """The cheapest of the roads that lead from each node to the next."""
        tails, heads = nodes[:-1], nodes[1:]
        counts = self._first[tails + 1] - self._first[tails]
        step = np.repeat(np.arange(len(tails)), counts)
        entries = self._first[tails][step] + ranks(counts)
        arcs = self._arcs[entries]
        cost = np.where(self._heads[entries] == heads[step], costs.ravel()[arcs], np.inf)
        rows, backward = np.divmod(arcs[np.lexsort((cost, step))[np.cumsum(counts) - counts]], 2)
        return Way(rows, backward.astype(float), 1.0 - backward)
