"""The cheapest ways from some nodes to all others, and sums along those ways."""

from dataclasses import dataclass

import numpy as np

from fieldapp.routing.graph import Graph


@dataclass(frozen=True)
class Branches:
    """Part of a tree: nodes in order, the arc into each, and the index of the node before it.

    A source has -1 for both.
    """

    nodes: np.ndarray
    arcs: np.ndarray
    parents: np.ndarray

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each node's row of values, plus those of all the nodes on the way to it."""
        sums, above = np.vstack([values, np.zeros(values.shape[1])]), np.append(self.parents, -1)
        while (above >= 0).any():  # each round doubles the number of nodes summed
            sums += sums[above]
            above = above[above]
        return sums[:-1]


class Tree:
    def __init__(self, graph: Graph, costs: np.ndarray, sources: np.ndarray) -> None:
        self._graph, self._costs = graph, costs
        self.totals, previous = graph.search(costs, sources, np.zeros(len(sources)))
        self.reached = np.isfinite(self.totals)
        self._previous = np.where(self.reached & (previous < graph.node_count), previous, -1)

    def path(self, node: int) -> np.ndarray:
        """The arcs from a source to this node."""
        nodes = [node]
        while self._previous[nodes[-1]] >= 0:
            nodes.append(self._previous[nodes[-1]])
        forward = np.array(nodes[::-1])
        return self._graph.arcs(self._costs, forward[:-1], forward[1:])

    def branches(self, tips: np.ndarray) -> Branches:
        """The ways to these nodes, all of which must have been reached."""
        previous, found = self._previous.data, set(tips.tolist()) | {-1}
        for node in tips.tolist():
            while (node := previous[node]) not in found:
                found.add(node)
        nodes = np.sort(np.fromiter(found, int))[1:]
        tails, arcs = self._previous[nodes], np.full(len(nodes), -1)
        arcs[tails >= 0] = self._graph.arcs(self._costs, tails[tails >= 0], nodes[tails >= 0])
        return Branches(nodes, arcs, np.where(tails >= 0, np.searchsorted(nodes, tails), -1))

    def sums(self, per_road: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """A row of values for each road, summed on the way to each node. NaN if there is none."""
        reached, sums = self.reached[nodes], np.full((len(nodes), per_road.shape[1]), np.nan)
        branches = self.branches(nodes[reached])
        values = np.where(branches.arcs[:, None] >= 0, per_road[branches.arcs // 2], 0.0)
        sums[reached] = branches.sums(values)[np.searchsorted(branches.nodes, nodes[reached])]
        return sums
