"""The `swapstack` command. It parses and calls, and imports nothing heavy before it must."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swapstack.errors import InputError, RunError

if TYPE_CHECKING:
    from swapstack.config.load import Options

OPTIONS: dict[str, dict[str, Any]] = {
    "competition": {"type": Path, "metavar": "FILE", "help": "default: competition.toml in the input folder, else Porto Seguro"},
    "input": {"type": Path, "metavar": "DIR", "help": "the competition's files (default: input)"},
    "output": {"type": Path, "metavar": "DIR", "help": "the run folder (default: under runs)"},
    "submission": {"type": Path, "metavar": "FILE", "help": "default: submissions/RUN.csv"},
    "preset": {"metavar": "NAME", "help": "quick, standard (the default) or full"},
    "folds": {"type": Path, "metavar": "FILE", "help": "your own folds: columns id and fold"},
    "seed": {"type": int, "metavar": "N", "help": "of the models; folds have folds.seed"},
    "device": {"help": "auto (the default: every GPU, else the processor), cpu, cuda or cuda:N"},
    "cluster": {"metavar": "ADDRESS", "help": "spread the work over a Dask cluster"},
    "demo": {"action": "store_true", "help": "use generated rows in Porto Seguro's layout"},
    "set": {"action": "append", "default": [], "metavar": "KEY=VALUE", "help": "any setting, such as dae.loss=mse; may be repeated"},
}  # fmt: skip


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "swapstack", description="From a tabular competition's files to a submission."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *options: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for option in options:
            sub.add_argument(f"--{option}", **OPTIONS[option])
        return sub

    command("run", "train every learner, blend them and write a submission", *OPTIONS)
    train = command("train", "train one stage", *OPTIONS)
    train.add_argument("name", help="lightgbm, embedding, dae, dae_net or dae_lightgbm")
    command("blend", "blend the trained learners and write a submission", *OPTIONS)

    predict = command("predict", "score new rows with a finished run", "device", "set")
    predict.add_argument("file", type=Path, help="the rows to score")
    predict.add_argument("--output", type=Path, required=True, metavar="RUN", help="the run folder")
    predict.add_argument("--submission", type=Path, required=True, metavar="OUT", help="to write")

    init = command("init", "write DIR/competition.toml from the files in DIR", "set")
    init.add_argument("dir", type=Path, metavar="DIR")
    init.add_argument("--target", metavar="COL", help="the column to predict")
    init.add_argument(
        "--metric", metavar="NAME", help="gini, auc, logloss, accuracy, rmse, rmsle or mae"
    )
    init.add_argument("--competition", type=Path, metavar="FILE", help="write it here instead")
    return parser


def call(args: argparse.Namespace) -> None:
    match args.command:
        case "run":
            from swapstack.pipeline.run import run

            run(options(args))
        case "train":
            from swapstack.pipeline.run import train

            train(args.name, options(args))
        case "blend":
            from swapstack.pipeline.run import blend

            blend(options(args))
        case "predict":
            from swapstack.pipeline.predict import predict

            predict(args.file, options(args))
        case "init":
            from swapstack.pipeline.init import init

            init(args.dir, args.target, args.metric, args.competition, args.set)


def options(args: argparse.Namespace) -> "Options":
    from swapstack.config.load import Options

    return Options(**{f.name: getattr(args, f.name) for f in fields(Options) if f.name in args})


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        call(args)
    except (InputError, RunError) as error:
        print(f"swapstack: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("swapstack: stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 0
