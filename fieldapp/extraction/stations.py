"""Roads cut into steps of a couple of metres, so that each step can be judged on its own."""

import numpy as np

from fieldapp.geometry import Ruler

SPACING_M = 2.0


class Stations:
    """Every array here has one entry for each step, in order along each line."""

    def __init__(self, lines: np.ndarray, spacing_m: float = SPACING_M) -> None:
        self.ruler = Ruler(lines)
        self.line, self.distance, self.step_m = self.ruler.stations(spacing_m)
        self.points = self.ruler.points(self.line, self.distance)
        self.headings = self.ruler.headings(self.line, self.distance, 4.0)

    def __len__(self) -> int:
        return len(self.line)

    def across(self, offsets_m: np.ndarray) -> np.ndarray:
        """Points to the side of each step, as (steps, offsets, x/y)."""
        normals = self.headings[:, ::-1] * [-1, 1]
        return self.points[:, None] + normals[:, None] * offsets_m[:, None]

    def runs(self, *values: np.ndarray) -> np.ndarray:
        """Number the runs of steps along a line in which none of the values changes."""
        changes = np.zeros(len(self), bool)
        for value in (self.line, *values):
            changes[1:] |= value[1:] != value[:-1]
        return np.cumsum(changes)

    def run_length_m(self, marked: np.ndarray) -> np.ndarray:
        """The length of the run of marked steps that each is in, and 0 for the others."""
        run = self.runs(marked)
        return np.bincount(run, self.step_m * marked)[run]

    def line_mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.line, values) / np.bincount(self.line)

    def cut(self, *values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A line for each run, and the first step of each."""
        first = np.flatnonzero(np.diff(self.runs(*values), prepend=-1))
        start = (self.distance[first] - self.step_m[first] / 2).round(6)
        return self.ruler.split(self.line[first], start)[0], first
