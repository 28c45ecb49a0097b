"""The `swapstack` command. It parses and calls, and imports nothing heavy before it must."""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swapstack.errors import InputError, RunError
from swapstack.study import command as study

if TYPE_CHECKING:
    from swapstack.config.load import Options

INTERRUPTED = 130
RUN = "competition input output submission preset folds seed device cluster demo set"
PUSH = "competition input output folds seed device demo set"
Command = Callable[..., argparse.ArgumentParser]

OPTIONS: dict[str, dict[str, Any]] = {
    "competition": {
        "type": Path,
        "metavar": "FILE",
        "help": "default: competition.toml in the input folder, else Porto Seguro",
    },
    "input": {"type": Path, "metavar": "DIR", "help": "the competition's files (default: input)"},
    "output": {"type": Path, "metavar": "DIR", "help": "the run folder (default: under runs)"},
    "submission": {"type": Path, "metavar": "FILE", "help": "default: submissions/RUN.csv"},
    "preset": {"metavar": "NAME", "help": "quick, standard (the default) or full"},
    "folds": {"type": Path, "metavar": "FILE", "help": "your own folds: columns id and fold"},
    "seed": {"type": int, "metavar": "N", "help": "of the models; folds have folds.seed"},
    "device": {"help": "auto (the default: every GPU, else the processor), cpu, cuda or cuda:N"},
    "cluster": {"metavar": "ADDRESS", "help": "spread the work over a Dask cluster"},
    "demo": {"action": "store_true", "help": "use generated rows in Porto Seguro's layout"},
    "set": {
        "action": "append",
        "default": [],
        "metavar": "KEY=VALUE",
        "help": "any setting, such as dae.loss=mse; may be repeated",
    },
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "swapstack", description="From a tabular competition's files to a submission."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, options: str = "") -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for option in options.split():
            sub.add_argument(f"--{option}", **OPTIONS[option])
        return sub

    _add_training(command)
    _add_kaggle(command)
    study.add_arguments(command("study", "compare autoencoder losses on data with missing values"))
    return parser


def _add_training(command: Command) -> None:
    command("run", "train every learner, blend them and write a submission", RUN)
    add = command("train", "train one stage", RUN).add_argument
    add("name", help="lightgbm, embedding, dae, dae_net or dae_lightgbm")
    command("blend", "blend the trained learners and write a submission", RUN)

    add = command("predict", "score new rows with a finished run", "device set").add_argument
    add("file", type=Path, help="the rows to score")
    add("--output", type=Path, required=True, metavar="RUN", help="the run folder")
    add("--submission", type=Path, required=True, metavar="OUT", help="to write")

    add = command("init", "write DIR/competition.toml from the files in DIR", "set").add_argument
    add("dir", type=Path, metavar="DIR")
    add("--target", metavar="COL", help="the column to predict")
    add("--metric", metavar="NAME", help="gini, auc, logloss, accuracy, rmse, rmsle or mae")
    add("--competition", type=Path, metavar="FILE", help="write it here instead")


def _add_kaggle(command: Command) -> None:
    add = command("download", "fetch a competition's files", "competition input").add_argument
    add("slug", nargs="?", help="its name on Kaggle (default: the setting `slug`)")

    add = command("push", "run on Kaggle's GPUs, as a private notebook", PUSH).add_argument
    add("--preset", metavar="NAME", help="quick, standard or full (the default)")
    add("--dataset", default="", metavar="USER/NAME", help="holds --folds and blend.outside files")
    add("--resume", default="", metavar="USER/NOTEBOOK", help="go on from that notebook's output")
    add("--hours", type=float, default=11.5, help="stop in good order by then (default: 11.5)")
    add("--dry-run", action="store_true", help="write the notebook, and send nothing")

    add = command("pull", "wait for a notebook and fetch its run", "output").add_argument
    add("notebook", nargs="?", metavar="USER/NOTEBOOK", help="default: the last one pushed")
    add("--wait", type=int, default=86_400, metavar="SECONDS", help="0 only asks (default: a day)")

    summary = "check a submission, send it and record its score"
    add = command("submit", summary, "competition input output set").add_argument
    add("what", nargs="?", type=Path, metavar="RUN_OR_FILE", help="default: the only run")
    add("-m", "--message", default="", help="added to the run's name and score")
    add("--wait", type=int, default=600, metavar="SECONDS", help="0 only sends (default: 600)")
    add("--again", action="store_true", help="send a file that was sent before")

    add = command("runs", "list the runs, their scores and how their settings differ").add_argument
    add("dir", nargs="?", type=Path, default="runs", metavar="DIR", help="default: runs")
    add("--refresh", action="store_true", help="ask Kaggle for the latest scores")


def call(args: argparse.Namespace) -> None:
    match args.command:
        case "run":
            from swapstack.pipeline.run import run

            run(placed(args))
        case "train":
            from swapstack.pipeline.run import train

            train(args.name, placed(args))
        case "blend":
            from swapstack.pipeline.run import blend

            blend(placed(args))
        case "predict":
            from swapstack.pipeline.predict import predict

            predict(args.file, options(args))
        case "init":
            from swapstack.pipeline.init import init

            init(args.dir, args.target, args.metric, args.competition, args.set)
        case "download":
            from swapstack.kaggle.download import download

            download(args.slug, options(args))
        case "push":
            from swapstack.kaggle.push import push

            push(options(args), args.dataset, args.resume, args.hours, args.dry_run)
        case "pull":
            from swapstack.kaggle.pull import pull

            pull(args.notebook, args.output, args.wait)
        case "submit":
            from swapstack.kaggle.submit import submit

            submit(args.what, options(args), args.message, args.wait, args.again)
        case "runs":
            from swapstack.kaggle.runs import runs

            runs(args.dir, args.refresh)
        case "study":
            study.main(args)


def options(args: argparse.Namespace) -> "Options":
    from swapstack.config.load import Options

    return Options(**{f.name: getattr(args, f.name) for f in fields(Options) if f.name in args})


def placed(args: argparse.Namespace) -> "Options":
    """The options, with a Kaggle notebook's folders as the defaults when run in one."""
    from swapstack.kaggle.inside import adapt

    return adapt(options(args))


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        call(args)
    except (InputError, RunError) as error:
        print(f"swapstack: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("swapstack: stopped. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED
    return 0
