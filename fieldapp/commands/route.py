"""`fieldapp route`: the way between points on a map, or why there is none."""

import argparse
import json
import sys
from pathlib import Path

EXIT_NO_ROUTE = 3


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "find a route that avoids blocked roads"
    parser = commands.add_parser(
        "route",
        help=summary,
        description=summary,
        epilog="POINT is LAT,LON, degrees and minutes, MGRS, UTM, a Plus Code or a map link."
        f" The exit code is {EXIT_NO_ROUTE} when there is no route.",
    )
    add = parser.add_argument
    add("map", type=Path, metavar="MAP", help="a map from `fieldapp extract`")
    add("--from", dest="start", required=True, metavar="POINT", help="the start")
    add("--to", dest="goal", required=True, metavar="POINT", help="the goal")
    add("--via", action="append", default=[], metavar="POINT", help="a stop; may be repeated")
    add("--vehicle", metavar="NAME", help="foot, motorbike, car (the default), 4x4 or truck")
    add("--vehicles", type=Path, metavar="FILE", help="a TOML file of your own vehicles")
    add("--json", action="store_true", help="print the result as JSON")
    add("-o", "--output", type=Path, metavar="FILE", help="also write it to a .geojson file")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from fieldapp.maps.storage import load_map
    from fieldapp.routing.handover import export_plan, plan_json
    from fieldapp.routing.points import read_point
    from fieldapp.routing.router import Router
    from fieldapp.routing.vehicles import DEFAULT_VEHICLE, find_vehicle
    from fieldapp.routing.wording import describe

    vehicle = find_vehicle(args.vehicle or DEFAULT_VEHICLE, args.vehicles)
    road_map = load_map(args.map)
    texts = [args.start, *args.via, args.goal]
    readings = [read_point(text, road_map) for text in texts]
    notes = [f"{text}: {r.note}" for text, r in zip(texts, readings, strict=True) if r.note]
    plan = Router(road_map, vehicle).plan([reading.xy for reading in readings])

    if args.output:
        export_plan(plan, road_map, args.output)
        print(f"Wrote {args.output}", file=sys.stderr)
    if args.json:
        print(json.dumps(plan_json(plan, road_map) | {"notes": notes}))
    else:
        print(*describe(plan, road_map), *notes, sep="\n")
    return 0 if plan.found else EXIT_NO_ROUTE
