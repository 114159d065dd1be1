"""`fieldapp import`: flood or closure polygons, and named places, from other people's files."""

import argparse
import json
from pathlib import Path

from fieldapp.commands.report import add_details


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "add flood or closure polygons, or named places, to a map"
    parser = commands.add_parser(
        "import",
        help=summary,
        description=summary,
        epilog="Take an import back with `fieldapp report MAP --undo`.",
    )
    add = parser.add_argument
    add("map", type=Path, metavar="MAP", help="a map from `fieldapp extract`")
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV, GPX, KML, KMZ, GeoJSON, GeoPackage or Shapefile",
    )
    add(
        "--as",
        dest="use",
        default="",
        choices=("water", "debris", "closure", "places"),
        help="what the polygons are, if the file does not say",
    )
    add("--layer", action="append", default=[], metavar="NAME", help="only this; may be repeated")
    add("--crs", help="of a CSV whose coordinates are not degrees")
    add_details(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from fieldapp.reports.desk import Desk
    from fieldapp.reports.importing import Options, import_file
    from fieldapp.reports.log import Details
    from fieldapp.reports.wording import imported_json, imported_lines

    options = Options(args.use, args.layer, args.crs, Details(args.note, args.author, args.seen))
    imported = import_file(Desk(args.map), args.file, options)
    print(json.dumps(imported_json(imported)) if args.json else "\n".join(imported_lines(imported)))
    return 0
