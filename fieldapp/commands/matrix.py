"""`fieldapp matrix`: travel times between places."""

import argparse
import shutil

from fieldapp.commands.asking import add_question, open_router, show


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = add_question(commands, "matrix", "list travel times between places")
    for option, side, what in (("--from", "origins", "a row"), ("--to", "goals", "a column")):
        about = f"{what}; may be repeated (default: the saved places)"
        parser.add_argument(option, dest=side, action="append", metavar="POINT", help=about)
    parser.add_argument("--kind", default="", help="use only saved places of this kind")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from fieldapp.questions.as_json import matrix_json
    from fieldapp.questions.matrix import matrix
    from fieldapp.questions.places import read_places
    from fieldapp.questions.wording import describe_matrix

    router = open_router(args)
    road_map = router.road_map
    origins, notes = read_places(args.origins or [], road_map)
    goals, more_notes = read_places(args.goals or [], road_map)
    answer = matrix(router, origins, goals, args.kind)
    show(
        args,
        lambda: matrix_json(answer, road_map),
        lambda: describe_matrix(answer, road_map, shutil.get_terminal_size().columns),
        notes + more_notes,
    )
