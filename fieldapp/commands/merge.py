"""`fieldapp merge`: one map from those of several teams."""

import argparse
import json
import sys
from pathlib import Path


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "combine teams' maps, and list where they conflict"
    parser = commands.add_parser("merge", help=summary, description=summary)
    add = parser.add_argument
    add("map", type=Path, metavar="MAP", help="your map, which takes the result unless -o is given")
    add("others", type=Path, nargs="+", metavar="OTHER", help="another team's map; only read")
    add("-o", "--output", type=Path, metavar="FILE", help="write the result to this map instead")
    add("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from fieldapp.reports.merging import merge_files
    from fieldapp.reports.wording import merged_json, merged_lines

    merged = merge_files([args.map, *args.others], args.output)
    print(f"Wrote {args.output or args.map}", file=sys.stderr)
    print(json.dumps(merged_json(merged)) if args.json else "\n".join(merged_lines(merged)))
    return 0
