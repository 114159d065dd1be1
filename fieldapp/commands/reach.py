"""`fieldapp reach`: what lies within some minutes of a point."""

import argparse

from fieldapp.commands.asking import add_question, open_router, show
from fieldapp.commands.route import EXIT_NO_ROUTE


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = add_question(commands, "reach", "show what lies within 15, 30 and 60 minutes")
    add = parser.add_argument
    add("--from", dest="start", required=True, metavar="POINT", help="the start")
    add("--minutes", type=minutes, metavar="M,M...", help="default: 15,30,60")
    add("--kind", default="", help="list only places of this kind, and route to the nearest")
    parser.set_defaults(run=run)


def minutes(text: str) -> list[float]:
    return [float(number) for number in text.replace(",", " ").split()]


def run(args: argparse.Namespace) -> int:
    from fieldapp.questions.as_json import reach_json
    from fieldapp.questions.places import read_places
    from fieldapp.questions.reach import MINUTES, reach
    from fieldapp.questions.wording import describe_reach

    router = open_router(args)
    road_map = router.road_map
    (start,), notes = read_places([args.start], road_map)
    answer = reach(router, start, args.minutes or MINUTES, args.kind)
    show(
        args, lambda: reach_json(answer, road_map), lambda: describe_reach(answer, road_map), notes
    )
    return EXIT_NO_ROUTE if args.kind and not answer.nearest else 0
