"""The open map and what is built from it. Its methods block, so call them in the background."""

import threading
from dataclasses import dataclass
from pathlib import Path

from fieldapp.maps.roadmap import RoadMap
from fieldapp.routing.router import Router, Routers
from fieldapp.routing.vehicles import Vehicle, find_vehicle, load_vehicles, vehicles_file
from fieldapp.tui.camera import Point
from fieldapp.tui.chart import Chart


@dataclass(frozen=True)
class Opened:
    """A map ready to show, with what to say about it and any points to route between."""

    path: Path
    chart: Chart
    notes: tuple[str, ...] = ()
    start: Point | None = None
    goal: Point | None = None


class Desk:
    def __init__(self, path: Path, road_map: RoadMap) -> None:
        self.path, self.road_map = path, road_map
        self._routers, self._building = Routers(), threading.Lock()

    def vehicles(self) -> dict[str, Vehicle]:
        """Read afresh each time, so that an edit to the file counts without a restart."""
        return load_vehicles(vehicles_file(self.path))

    def router(self, vehicle: str) -> Router:
        with self._building:
            return self._routers.get(self.road_map, find_vehicle(vehicle, vehicles_file(self.path)))
