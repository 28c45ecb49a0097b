"""`swapstack study`. Heavy libraries are imported only once it runs, to keep `--help` quick."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import asdict, fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from swapstack.errors import InputError
from swapstack.study.settings import CONFIGURATIONS, MASKS, STEPS, Settings

if TYPE_CHECKING:
    from swapstack.study.samples import Samples


def add_arguments(parser: ArgumentParser) -> None:
    many = {"nargs": "+", "action": "extend", "default": []}
    count, share = _within(int, 1, 10**9), _within(float, 0, 0.99)
    sections: dict[str, dict[str, tuple[str, dict]]] = {
        "a competition's table": {
            "--competition": ("as for `swapstack run`", {"type": Path, "metavar": "FILE"}),
            "--input": ("as for `swapstack run`", {"type": Path, "metavar": "DIR"}),
        },
        "or time series": {
            "--series": (
                "long tables: id, step, variables",
                {"type": Path, "metavar": "FILE"} | many,
            ),
            "--outcomes": ("a table with a row for each id", {"type": Path, "metavar": "FILE"}),
            "--target": ("the outcomes to predict", {"metavar": "COL"} | many),
            "--static": ("columns of --outcomes that are inputs", {"metavar": "COL"} | many),
            "--id": ("the id, if not the first column", {"metavar": "COL"}),
            "--time": ("the step, if not the second column", {"metavar": "COL"}),
        },
        "the experiment": {
            "--set": ("how to read the files, as for `run`", {"metavar": "KEY=VALUE"} | many),
            "--output": ("the folder", {"type": Path, "metavar": "DIR", "default": "runs/study"}),
            "--splits": ("Monte-Carlo splits", {"type": count, "default": 20}),
            "--steps": ("the analyses; all if not given", {"choices": STEPS} | many),
            "--configurations": ("all if not given", {"choices": list(CONFIGURATIONS)} | many),
            "--samples": (
                "at most, at random",
                {"type": _within(int, 30, 10**9), "default": 20_000},
            ),
            "--sparse": ("a variable is sparse below this share", {"type": share, "default": 0.1}),
            "--device": ("auto, cpu, cuda or cuda:N", {"default": "auto"}),
        },
        "the model": {
            "--mask": ("how the mask is encoded", {"choices": MASKS}),
            "--variational": ("a VAE in every step", {"action": "store_true"}),
            "--epochs": ("passes over the training samples", {"type": count}),
            "--width": ("channels of a convolution; times 8, of a dense layer", {"type": count}),
            "--latent": ("the latent's width, at most", {"type": count}),
            "--hide-rate": ("share of variables hidden in training", {"type": share}),
            "--swap-rate": ("share of variables swapped in training", {"type": share}),
            "--seed": ("of splits and fits", {"type": _within(int, 0, 2**31)}),
        },
    }
    parser.set_defaults(**asdict(Settings()))
    for title, options in sections.items():
        group = parser.add_argument_group(title)
        for flag, (text, keywords) in options.items():
            option = group.add_argument(flag, help=text, **keywords)
            if option.default:
                option.help = f"{text} (default: %(default)s)"


def main(args: Namespace) -> None:
    from swapstack import files, progress
    from swapstack.nn.device import devices
    from swapstack.study import experiment, report, summary

    steps = [step for step in STEPS if step in (args.steps or STEPS)]
    if "umap" in steps and not find_spec("umap"):
        cure = 'The umap step needs umap-learn: pip install ".[study]" in the repository.'
        if args.steps:
            raise InputError(cure)
        progress.say(f"{cure} Going on without it.")
        steps.remove("umap")
    names = [name for name in CONFIGURATIONS if name in (args.configurations or CONFIGURATIONS)]
    settings = Settings(**{field.name: getattr(args, field.name) for field in fields(Settings)})
    device, samples = devices(args.device)[0], _samples(args)
    if len(samples.cells) > args.samples:
        progress.say(f"Taking {args.samples:,} of {len(samples.cells):,} samples: see --samples.")
        samples = samples.at_most(args.samples)

    results = experiment.run(samples, settings, names, steps, args.splits, args.output, device)
    study = {"format": 1, "settings": asdict(settings), "configurations": names}
    study |= {"splits": args.splits, "sparse": args.sparse}
    study |= summary.summarise(samples, results, args.sparse)
    files.write(args.output / "study.json", summary.to_json(study))
    files.write(args.output / "study.html", report.render(study))
    print(*report.verdict(study), f"The report: {args.output / 'study.html'}", sep="\n")


def _samples(args: Namespace) -> "Samples":
    from swapstack.config.load import Options, assignments, load, validate
    from swapstack.study.samples import from_competition, from_series

    if not (args.series or args.outcomes or args.target or args.static or args.id or args.time):
        return from_competition(load(Options(args.competition, args.input, set=args.set)))
    if not (args.series and args.outcomes and args.target) or args.competition or args.input:
        raise InputError(
            "Give --series, --outcomes and --target together, for time series. For a table, give "
            "--input or --competition instead: its competition file names the target."
        )
    config = validate(assignments(args.set) | ({"id": args.id} if args.id else {}))
    static = list(dict.fromkeys(args.static))
    return from_series(args.series, args.outcomes, args.target, config, static, args.time or "")


def _within(kind: type, low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise ArgumentTypeError(f"{text} is not between {low} and {high}")
        return kind(text)

    return number
