"""`fieldapp export`: one layer of a map, as a file for other programs."""

import argparse
from pathlib import Path


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "write a layer of a map for other programs"
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.add_argument("map", type=Path, metavar="MAP", help="a map from `fieldapp extract`")
    parser.add_argument(
        "--layer",
        default="roads",
        help="roads (the default), hazards, objects, reports or coverage",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="a .geojson or .json file"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from fieldapp.maps.export import export_layer
    from fieldapp.maps.storage import load_map

    road_map = load_map(args.map)
    export_layer(road_map, args.layer, args.output)
    print(f"Wrote {args.output}: {args.layer}, {len(getattr(road_map, args.layer))} in all.")
    return 0
