"""A plan for other programs: as JSON, and as features in a file."""

from collections.abc import Iterator
from math import nan
from pathlib import Path
from typing import Any

import shapely

from fieldapp.maps.export import export_table, in_degrees
from fieldapp.maps.roadmap import RoadMap
from fieldapp.maps.table import Schema, Table
from fieldapp.routing.results import XY, Hop, Plan, Route, Stretch
from fieldapp.routing.wording import headline, point_name, stretch_line, summary

FEATURES: Schema = {
    "name": "",
    "kind": "",
    "verdict": "",
    "status": "",
    "reason": "",
    "length_m": nan,
    "time_s": nan,
    "time_low_s": nan,
    "time_high_s": nan,
}
_NO_ROUTE: dict[str, Any] = dict.fromkeys(
    ("distance_m", "time_s", "time_range_s", "uncertain_m", "delay_s", "observed_at", "geometry")
) | dict.fromkeys(("doubtful", "gates", "hops"), ())


def plan_json(plan: Plan, road_map: RoadMap) -> dict[str, Any]:
    """The same keys whether or not a route was found. `docs/routing.md` lists them."""
    best = _route(plan.routes[0], road_map) if plan.found else _NO_ROUTE
    gap = plan.gap and {
        "length_m": round(plan.gap.length, 2),
        "geometry": _shape(plan.gap, road_map),
    }
    return {
        "found": plan.found,
        "verdict": plan.verdict,
        "headline": headline(plan, road_map),
        "vehicle": plan.vehicle,
        "simulated": road_map.simulated,
        **{key: [] if value == () else value for key, value in best.items()},
        "alternatives": [_route(route, road_map) for route in plan.routes[1:]],
        "all_open_exists": plan.all_open is not None,
        "cause": plan.cause and plan.cause.value,
        "failed_point": None if plan.found else plan.failed_point,
        "blocked_by": [_stretch(stretch, road_map) for stretch in plan.blocked_by],
        "limits": [_stretch(stretch, road_map) for stretch in plan.limits],
        "gap": gap,
        "closest": plan.closest and _place(plan.closest, road_map),
        "approach": plan.approach and _route(plan.approach, road_map),
    }


def export_plan(plan: Plan, road_map: RoadMap, path: Path) -> None:
    """Write the routes and what to check, or the blockages if there is no route."""
    rows = [Table.of(FEATURES, [shape], **values) for shape, values in _features(plan, road_map)]
    about = {"name": headline(plan, road_map), "verdict": plan.verdict}
    export_table(road_map, Table.join(rows), path, about)


def _route(route: Route, road_map: RoadMap) -> dict[str, Any]:
    return {
        "verdict": route.verdict,
        "distance_m": round(route.distance_m, 2),
        "time_s": round(route.time_s, 2),
        "time_range_s": [round(time_s, 2) for time_s in route.time_range_s],
        "uncertain_m": round(route.uncertain_m, 2),
        "delay_s": round(route.delay_s, 2),
        "observed_at": route.observed_at or None,
        "geometry": _shape(route.geometry, road_map),
        "doubtful": [_stretch(stretch, road_map) for stretch in route.doubtful],
        "gates": [_stretch(stretch, road_map) for stretch in route.gates],
        "hops": [_hop(hop, road_map) for hop in route.hops],
    }


def _stretch(stretch: Stretch, road_map: RoadMap) -> dict[str, Any]:
    return {
        "status": stretch.status,
        "reason": stretch.reason,
        "name": stretch.name,
        "length_m": round(stretch.length_m, 2),
        "place": _place(stretch.place, road_map),
        "geometry": _shape(stretch.geometry, road_map),
    }


def _hop(hop: Hop, road_map: RoadMap) -> dict[str, Any]:
    return {
        "length_m": round(hop.length_m, 2),
        "walk": hop.is_walk,
        "time_s": round(hop.time_s, 2),
        "geometry": _shape(hop.geometry, road_map),
    }


def _place(place: XY, road_map: RoadMap) -> dict[str, float]:
    point = in_degrees(road_map, shapely.Point(place))
    return {"lat": point.y, "lon": point.x}


def _shape(line: shapely.LineString, road_map: RoadMap) -> dict[str, Any]:
    points = shapely.get_coordinates(in_degrees(road_map, line))
    return {"type": "LineString", "coordinates": points.tolist()}


_Feature = tuple[shapely.Geometry, dict[str, Any]]


def _features(plan: Plan, road_map: RoadMap) -> Iterator[_Feature]:
    """Many viewers show nothing but a feature's name, so the names carry the warnings."""
    title = headline(plan, road_map)
    if not plan.found:
        failed = shapely.Point(plan.points[plan.failed_point])
        yield failed, {"name": title, "kind": "unreachable", "verdict": plan.verdict}
    for index, route in enumerate(plan.routes):
        kind = "alternative" if index else "route"
        yield route.geometry, {
            "name": f"{summary(route)}, alternative {index}" if index else title,
            "kind": kind,
            "verdict": route.verdict,
            "length_m": route.distance_m,
            "time_s": route.time_s,
            "time_low_s": route.time_range_s[0],
            "time_high_s": route.time_range_s[1],
        }  # fmt: skip
    listed = {
        "doubtful": [stretch for route in plan.routes for stretch in route.doubtful],
        "gate": [stretch for route in plan.routes for stretch in route.gates],
        "blockage": plan.blocked_by,
        "limit": plan.limits,
    }
    for kind, stretches in listed.items():
        for stretch in dict.fromkeys(stretches):  # routes may share a stretch
            yield stretch.geometry, {
                "name": f"{kind.capitalize()}: {stretch_line(stretch, road_map)}",
                "kind": kind,
                "status": stretch.status,
                "reason": stretch.reason,
                "length_m": stretch.length_m,
            }  # fmt: skip
    for index, hop in enumerate(plan.routes[0].hops if plan.found else ()):
        if hop.is_walk:
            name = f"Unverified walk between the road and {point_name(plan, index)}"
            yield hop.geometry, {
                "name": name, "kind": "walk", "length_m": hop.length_m, "time_s": hop.time_s,
            }  # fmt: skip
    if plan.gap is not None:
        yield plan.gap, {"name": "Gap to check", "kind": "gap", "length_m": plan.gap.length}
    if plan.closest:
        yield shapely.Point(plan.closest), {"name": "Closest reachable point", "kind": "closest"}
