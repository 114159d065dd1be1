"""A map indexed for the screen: its roads, every kind of hazard, and its places."""

import cv2
import numpy as np
import shapely

from fieldapp.imagery.view import View
from fieldapp.maps.drawing import Drawing
from fieldapp.maps.roadmap import RoadMap
from fieldapp.tui.camera import Point
from fieldapp.tui.palette import HAZARD_SIGNS


class Chart(Drawing):
    def __init__(self, road_map: RoadMap) -> None:
        super().__init__(road_map)
        hazards = road_map.hazards
        self._areas = [_Areas(hazards.geometry[hazards["kind"] == kind]) for kind in HAZARD_SIGNS]
        self.hazard_kinds = [kind for kind in HAZARD_SIGNS if kind in hazards["kind"]]
        self.area = road_map.area  # slow the first time, and typed points need it
        self._last: tuple[View, np.ndarray] | None = None
        self.places = shapely.get_coordinates(road_map.places.geometry)

    def roads(self, view: View) -> np.ndarray:
        """The last view is kept, as a new route leaves the roads under it as they were."""
        last = self._last
        if last is None or last[0] != view:
            self._last = last = (view, super().roads(view))
        return last[1].copy()

    def hazards(self, view: View) -> np.ndarray:
        """Each pixel's kind of hazard, counted from 1 in the order of `HAZARD_SIGNS`, or 0."""
        raster = np.zeros((view.height, view.width), np.uint8)
        for number, areas in enumerate(self._areas, 1):
            areas.fill(raster, view, number)
        return raster

    def places_in(self, box: shapely.Polygon) -> np.ndarray:
        """Their rows."""
        west, south, east, north = box.bounds
        x, y = self.places.T
        return np.flatnonzero((x >= west) & (x < east) & (y > south) & (y <= north))

    def has_several_roads(self, box: shapely.Polygon) -> bool:
        """Consecutive stretches of one road count as one."""
        lines = self.road_map.roads.geometry[self._roads.query(box, "intersects")]
        parts = shapely.get_parts(shapely.clip_by_rect(lines, *box.bounds))
        return len(shapely.get_parts(shapely.line_merge(shapely.multilinestrings(parts)))) > 1

    def on_road(self, row: int, near: Point) -> Point:
        line = self.road_map.roads.geometry[row]
        return shapely.shortest_line(line, shapely.Point(near)).coords[0]


class _Areas:
    """Polygons as one array of corners: taking thousands apart on every key is too slow."""

    def __init__(self, polygons: np.ndarray) -> None:
        parts = shapely.get_parts(polygons[~shapely.is_empty(polygons)])
        rings, part = shapely.get_rings(parts, return_index=True)
        self._corners, ring = shapely.get_coordinates(rings, return_index=True)
        self._first_corner = np.searchsorted(ring, np.arange(len(rings) + 1)).tolist()
        self._first_ring = np.searchsorted(part, np.arange(len(parts) + 1)).tolist()
        self._bounds = shapely.bounds(parts)

    def fill(self, raster: np.ndarray, view: View, value: int) -> None:
        size = np.array([view.width, view.height])
        low, high = (view.to_pixels(self._bounds[:, sides]) for sides in ([0, 3], [2, 1]))
        seen = ((high >= 0) & (low < size)).all(axis=1)
        small = (high - low).max(axis=1) < 1.5
        x, y = np.clip((low + high)[seen & small] / 2, 0, size - 1).astype(int).T
        raster[y, x] = value
        large = np.flatnonzero(seen & ~small).tolist()
        if not large:
            return
        corners, first = (
            np.floor(view.to_pixels(self._corners)).astype(np.int32),
            self._first_corner,
        )
        # One call each: in a single call, overlapping polygons would cancel out.
        for part in large:
            rings = range(self._first_ring[part], self._first_ring[part + 1])
            cv2.fillPoly(raster, [corners[first[ring] : first[ring + 1]] for ring in rings], value)
