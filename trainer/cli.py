"""The `trainer` command."""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

from fieldapp.commands.launch import Parser, run
from trainer.recipe import load_recipe

_MODEL_HELP = "a pack, checkpoint or run folder (default: the bundled pack)"


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        default=Path(os.environ.get("PASSABLE_DATA", "../shared/data")),
        metavar="DIR",
        help="the folder of data sets (default: $PASSABLE_DATA, or ../shared/data)",
    )


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="trainer", description="Train and score Passable's network.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="train from a recipe, or resume the run")
    train.add_argument("recipe", type=Path, help="a TOML file, or a bundled recipe's name")
    train.add_argument("-o", "--output", type=Path, metavar="RUN", help="default: runs/RECIPE")
    train.add_argument(
        "--from", dest="start", type=Path, metavar="CHECKPOINT", help="first weights"
    )
    train.add_argument("--set", action="append", default=[], metavar="TABLE.KEY=VALUE")
    train.add_argument("--without", action="append", default=[], metavar="SOURCE")
    train.set_defaults(run=_train)

    evaluate = commands.add_parser(
        "evaluate", help="score a model through the field app's extraction"
    )
    evaluate.add_argument("model", nargs="?", type=Path, help=_MODEL_HELP)
    evaluate.add_argument(
        "--recipe", type=Path, default=Path("general"), help="whose sources to score"
    )
    evaluate.add_argument("--source", action="append", help="only this source")
    evaluate.add_argument("--split", choices=("validation", "test"), default="validation")
    evaluate.add_argument("--runtime", choices=("openvino", "onnxruntime"), default="openvino")
    evaluate.add_argument("--record", action="store_true", help="store the scores in the pack")
    evaluate.set_defaults(run=_evaluate)

    propose = commands.add_parser(
        "propose", help="draft road labels, to correct or to self-train on"
    )
    propose.add_argument("images", nargs="+", type=Path, help="pictures inside --data")
    propose.add_argument("--resolution", type=float, required=True, metavar="M")
    propose.add_argument("--model", type=Path, help=_MODEL_HELP)
    propose.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    propose.set_defaults(run=_propose)

    for command in (train, evaluate, propose):
        add_data_option(command)
    return run(parser, argv)


def _train(args: argparse.Namespace) -> None:
    recipe = load_recipe(args.recipe, args.set, args.without)
    from trainer.training import train

    print(train(recipe, args.data, args.output or Path("runs") / args.recipe.stem, args.start))


def _evaluate(args: argparse.Namespace) -> None:
    recipe = load_recipe(args.recipe)
    sources = recipe.named(args.source) if args.source else recipe.sources
    from fieldapp.inference.pack import amend_pack
    from trainer.evaluation import evaluate
    from trainer.prediction import open_model

    model = open_model(args.model, args.runtime)
    scores = {
        s.name: found for s in sources if (found := evaluate(model, s, args.data, args.split))
    }
    print(json.dumps(scores, indent=2))
    if args.record:
        named = {f"{name}, {args.split}": found for name, found in scores.items()}
        amend_pack(args.model, scores=model.manifest.scores | named)


def _propose(args: argparse.Namespace) -> None:
    from trainer.prediction import open_model
    from trainer.proposals import propose

    model = open_model(args.model, flips=True)
    for image in args.images:
        print(propose(model, image, args.resolution, args.data, args.output))
