"""Where a map's roads lie and how they join, whatever their status and whoever travels them.

A report changes a few rows and leaves the others' Shapely objects as they were. So the slow work
is done once, for a base set of lines, and a changed map is that base plus its few new lines.
"""

import numpy as np
import shapely

from fieldapp.geometry import end_nodes
from fieldapp.routing.graph import Graph

MOST_NEW = 0.2  # the share of new lines beyond which a new base is the quicker way


def identities(column: np.ndarray) -> np.ndarray:
    """A number for each value that is equal only if it is the same object, or the same bits."""
    return np.frombuffer(column.tobytes(), f"u{column.itemsize}")


class _Lines:
    """Lines, and everything about them that takes long to find."""

    def __init__(self, lines: np.ndarray) -> None:
        self.lines = lines.copy()  # kept alive, so that no other object can take their identities
        self.ends, places = end_nodes(lines)
        self.places = places[:, 0] + 1j * places[:, 1]  # in sorted order
        self.length_m = shapely.length(lines)
        self.tree = shapely.STRtree(lines)
        self._order = np.argsort(identities(lines))
        self._identities = identities(lines)[self._order]

    def rows_of(self, lines: np.ndarray) -> np.ndarray:
        """The row of each of these very objects, or -1."""
        return np.append(self._order, -1)[_find(self._identities, identities(lines))]


class Layout:
    def __init__(self, lines: np.ndarray, earlier: "Layout | None" = None) -> None:
        self.lines = lines
        origin = earlier._base.rows_of(lines) if earlier else np.full(len(lines), -1)
        if earlier and np.count_nonzero(origin < 0) <= MOST_NEW * len(lines):
            self._base: _Lines = earlier._base
        else:
            self._base, origin = _Lines(lines), np.arange(len(lines))
        base, every = self._base, np.arange(len(lines))

        # Both have -1 for none, and `_row` has a spare last entry for -1 to look up.
        self._row = np.full(len(base.lines) + 1, -1)  # of each of the base's lines, here
        self._row[origin] = every
        self._row[-1] = -1
        self._origin = np.where(self._row[origin] == every, origin, -1)  # of each line, in the base
        self._new_rows = np.flatnonzero(self._origin < 0)
        self._new = _Lines(lines[self._new_rows])

        nodes = _find(base.places, self._new.places)
        unknown = np.count_nonzero(nodes < 0)
        nodes[nodes < 0] = len(base.places) + np.arange(unknown)
        ends, self.length_m = base.ends.take(origin, axis=0), base.length_m[origin]
        ends[self._new_rows] = nodes[self._new.ends]
        self.length_m[self._new_rows] = self._new.length_m
        self.graph = Graph(ends, len(base.places) + int(unknown))

    def rows_in(self, other: "Layout") -> np.ndarray:
        """The row that each line has in another layout, or -1 if it is not known to have one."""
        shared = other._base is self._base
        return other._row[self._origin] if shared else np.full(len(self.lines), -1)

    def within(self, shape: shapely.Geometry, radius_m: float) -> np.ndarray:
        """The rows of the lines near a shape, in order."""
        old = self._row[self._base.tree.query(shape, "dwithin", radius_m)]
        new = self._new_rows[self._new.tree.query(shape, "dwithin", radius_m)]
        return np.sort(np.concatenate([old[old >= 0], new]))


def _find(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each value is in a sorted array, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    at = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[at] == wanted, at, -1)
