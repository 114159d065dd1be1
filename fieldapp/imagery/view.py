"""A rectangle of ground on a metric grid, and the pixels read for it."""

from dataclasses import dataclass

import numpy as np
import shapely


@dataclass(frozen=True)
class View:
    """North-up pixels of `resolution_m`, from the corner (`west`, `north`) in `crs`."""

    crs: str
    west: float
    north: float
    resolution_m: float
    width: int
    height: int

    @property
    def box(self) -> shapely.Polygon:
        east, south = self.to_ground(np.array([self.width, self.height]))
        return shapely.box(self.west, south, east, self.north)

    def to_ground(self, pixels: np.ndarray) -> np.ndarray:
        """Columns and rows to x and y. A pixel's centre is at a half."""
        return pixels * [self.resolution_m, -self.resolution_m] + [self.west, self.north]

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        return (points - np.array([self.west, self.north])) / [
            self.resolution_m,
            -self.resolution_m,
        ]


@dataclass(frozen=True)
class Tile:
    """Scaled RGB, black where there is no imagery. `file` is each pixel's file, or -1 there."""

    pixels: np.ndarray
    file: np.ndarray
    unreadable: tuple[str, ...] = ()

    @property
    def valid(self) -> np.ndarray:
        return self.file >= 0
