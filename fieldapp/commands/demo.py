"""`fieldapp demo`."""

import argparse
import tempfile
from pathlib import Path

from fieldapp.commands.progress_bar import progress_bar


def add_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "demo", help="a simulated flood, through the real model, to a route"
    )
    parser.add_argument("--headless", action="store_true", help="print the route; no TUI")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="keep the images and map"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = args.output or Path(scratch)
        if args.headless:
            return _print_route(folder)
        from fieldapp.tui.app import run_demo_tui

        return run_demo_tui(folder)


def _print_route(folder: Path) -> int:
    from fieldapp.demo.run import run_demo
    from fieldapp.routing.router import Router
    from fieldapp.routing.wording import describe

    with progress_bar() as show:
        demo = run_demo(folder, show)
    plan = Router(demo.road_map).plan([demo.start, demo.goal])
    print(*describe(plan, demo.road_map), sep="\n")
    return 0 if plan.routes else 3
