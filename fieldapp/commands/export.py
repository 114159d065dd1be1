"""`fieldapp export`: a layer of a map, or a picture of it, as files for other programs."""

import argparse
import json
from pathlib import Path


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "write a layer of a map, or a picture of its roads, for other programs"
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.add_argument("map", type=Path, metavar="MAP", help="a map from `fieldapp extract`")
    parser.add_argument(
        "--layer",
        default="roads",
        help="roads (the default), hazards, objects, reports, places or coverage",
    )
    parser.add_argument("--json", action="store_true", help="print what was written as JSON")
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        metavar="FILE",
        help="a .geojson, .gpx, .kmz or .csv file, or a .png or .tif picture; may be repeated",
    )
    target.add_argument(
        "--handover", type=Path, metavar="FOLDER", help="write the roads' set in a new folder here"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from fieldapp.handover.files import export_map, hand_over
    from fieldapp.maps.storage import load_map

    road_map = load_map(args.map)
    if args.handover:
        layer, written = "roads", [hand_over(None, road_map, args.handover)]
    else:
        layer, written = args.layer, args.output
        export_map(road_map, layer, *written)
    names, count = list(map(str, written)), len(getattr(road_map, layer))
    if args.json:
        print(json.dumps({"files": names, "layer": layer, "features": count}))
    else:
        print(f"Wrote {', '.join(names)}: {layer}, {count} in all.")
    return 0
