"""`fieldapp cutoff`: who cannot be reached from a base, and what to clear first."""

import argparse

from fieldapp.commands.asking import add_question, open_router, show


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = add_question(commands, "cutoff", "show who is cut off, and what to clear first")
    add = parser.add_argument
    add("--from", "--base", dest="base", required=True, metavar="POINT", help="the base")
    add("--kind", default="", help="count only places of this kind")
    add("--steps", type=int, metavar="N", help="how many clearings to rank (default: 10)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from fieldapp.questions.as_json import cutoff_json
    from fieldapp.questions.cutoff import STEPS, cutoff
    from fieldapp.questions.places import read_places
    from fieldapp.questions.wording import describe_cutoff

    router = open_router(args)
    road_map = router.road_map
    (base,), notes = read_places([args.base], road_map)
    answer = cutoff(router, base, args.kind, STEPS if args.steps is None else args.steps)
    show(
        args,
        lambda: cutoff_json(answer, road_map),
        lambda: describe_cutoff(answer, road_map),
        notes,
    )
