"""The `swapstack` command. It parses and calls, and imports nothing heavy before it must."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from swapstack.errors import InputError, RunError
from swapstack.study.command import Command, study

if TYPE_CHECKING:
    from swapstack.config.load import Options

INTERRUPTED = 130

app = Typer(
    help="From a tabular competition's files to a submission.",
    add_completion=False,
    rich_markup_mode=None,  # plain help needs no further imports
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Competition = Annotated[
    Path | None,
    Option(metavar="FILE", help="default: the input's competition.toml, else Porto Seguro's"),
]
Input = Annotated[Path | None, Option(metavar="DIR", help="the competition's files [input]")]
Output = Annotated[Path | None, Option(metavar="DIR", help="the run folder [under runs]")]
Submission = Annotated[Path | None, Option(metavar="FILE", help="default: submissions/RUN.csv")]
Preset = Annotated[str | None, Option(metavar="NAME", help="quick, standard or full")]
Folds = Annotated[Path | None, Option(metavar="FILE", help="your own folds: columns id and fold")]
Seed = Annotated[int | None, Option(metavar="N", help="of the models; folds have folds.seed")]
Device = Annotated[str | None, Option(help="auto (every GPU, else the processor), cpu, cuda[:N]")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="spread the work over Dask")]
Demo = Annotated[bool, Option("--demo", help="use generated rows in Porto Seguro's layout")]
Set = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="any setting, such as dae.loss=mse; may be repeated"),
]
Metric = Annotated[str, Option(metavar="NAME", help="such as auc, rmse, map@3 or FILE.py:FUNCTION")]
Name = Annotated[str, Argument(help="a learner's name in the settings")]


def options(**values: Any) -> "Options":
    """The shared options among a command's own."""
    from swapstack.config.load import Options

    shared = Options.__dataclass_fields__
    return Options(**{key: v for key, v in values.items() if key in shared and v is not None})


def placed(**values: Any) -> "Options":
    """The options, with a Kaggle notebook's folders as the defaults when run in one."""
    from swapstack.config.load import load
    from swapstack.learners.kinds import resolved

    resolved(load(options(**values)))  # a mistyped setting is reported before the libraries load
    from swapstack.kaggle.inside import adapt

    return adapt(options(**values))


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    target: Annotated[
        list[str] | None, Option(metavar="COL", help="the column to predict; may be repeated")
    ] = None,
    metric: Metric = "",
    positive: Annotated[str, Option(metavar="LABEL", help="whose probability to submit")] = "",
    competition: Annotated[Path | None, Option(metavar="FILE", help="write it here")] = None,
    set: Set = None,
) -> None:
    """Write DIR/competition.toml from the files in DIR."""
    from swapstack.guess.init import init

    init(folder, target or [], metric, positive, competition, set or [])


@app.command()
def run(
    competition: Competition = None,
    input: Input = None,
    output: Output = None,
    submission: Submission = None,
    preset: Preset = None,
    folds: Folds = None,
    seed: Seed = None,
    device: Device = None,
    cluster: Cluster = None,
    demo: Demo = False,
    set: Set = None,
) -> None:
    """Train every learner, blend them and write a submission."""
    chosen = placed(**locals())
    from swapstack.runs.run import run

    run(chosen)


@app.command()
def train(
    name: Name,
    competition: Competition = None,
    input: Input = None,
    output: Output = None,
    submission: Submission = None,
    preset: Preset = None,
    folds: Folds = None,
    seed: Seed = None,
    device: Device = None,
    cluster: Cluster = None,
    demo: Demo = False,
    set: Set = None,
) -> None:
    """Train one learner, or the autoencoder."""
    values = locals().copy()
    from swapstack.runs.stored import continued

    chosen = placed(**vars(continued(options(**values))))
    from swapstack.runs.run import train

    train(name, chosen)


@app.command()
def blend(
    sources: Annotated[list[Path] | None, Argument(metavar="[RUN]...")] = None,
    competition: Competition = None,
    input: Input = None,
    output: Output = None,
    submission: Submission = None,
    preset: Preset = None,
    folds: Folds = None,
    seed: Seed = None,
    device: Device = None,
    cluster: Cluster = None,
    demo: Demo = False,
    set: Set = None,
) -> None:
    """Blend several runs into --output, or the learners that are trained there."""
    values = locals().copy()
    from swapstack.kaggle.inside import adapt
    from swapstack.runs.combine import combine, reblend

    if not sources:
        reblend(adapt(options(**values)))
    elif output:
        combine(sources, output, options(**values))
    else:
        raise InputError("Name a folder for the new run with --output.")


@app.command()
def tune(
    name: Name,
    trials: Annotated[int, Option(min=1, metavar="N", help="in all, with earlier ones")] = 30,
    competition: Competition = None,
    input: Input = None,
    output: Output = None,
    preset: Preset = None,
    folds: Folds = None,
    seed: Seed = None,
    device: Device = None,
    demo: Demo = False,
    set: Set = None,
) -> None:
    """Search one learner's settings, and print the best as TOML."""
    values = locals().copy()
    from swapstack.runs.stored import continued

    chosen = placed(**vars(continued(options(**values))))
    from swapstack.runs.tune import tune

    print(tune(name, trials, chosen))


@app.command()
def predict(
    file: Annotated[Path, Argument(help="the rows to score")],
    output: Annotated[Path, Option(metavar="RUN", help="the run folder")],
    submission: Annotated[Path, Option(metavar="OUT", help="the file to write")],
    device: Device = None,
    set: Set = None,
) -> None:
    """Score new rows with a finished run."""
    from swapstack.runs.predict import predict_file

    predict_file(output, file, submission, options(device=device, set=set))


@app.command()
def compare(
    a: Annotated[str, Argument(help="RUN, or RUN:LEARNER")],
    b: Annotated[str, Argument(help="another")],
    metric: Metric = "",
) -> None:
    """Say whether A is better than B: the paired difference, with its interval."""
    from swapstack.runs.compare import compare

    print(compare(a, b, metric))


@app.command()
def runs(
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("runs"),
    refresh: Annotated[bool, Option("--refresh", help="ask Kaggle for the latest scores")] = False,
) -> None:
    """List the runs, best first, with what sets each apart."""
    from swapstack.runs.listing import print_runs

    if refresh:
        from swapstack.kaggle.submit import refresh as ask_kaggle

        ask_kaggle(folder)
    print_runs(folder)


@app.command()
def clean(
    folders: Annotated[list[Path], Argument(metavar="RUN...")],
    earlier: Annotated[bool, Option("--earlier", help="delete RUN/earlier too")] = False,
) -> None:
    """Delete the stored models that a finished run does not use."""
    from swapstack.runs.folder import clean

    for folder in folders:
        print(f"{folder}: freed {clean(folder, earlier) / 1e6:,.1f} MB")


@app.command()
def download(
    slug: Annotated[str | None, Argument(help="its name on Kaggle [the setting `slug`]")] = None,
    competition: Competition = None,
    input: Input = None,
) -> None:
    """Fetch a competition's files."""
    from swapstack.kaggle.download import download

    download(slug, options(competition=competition, input=input))


@app.command()
def push(
    competition: Competition = None,
    input: Input = None,
    output: Output = None,
    preset: Preset = None,
    folds: Folds = None,
    seed: Seed = None,
    device: Device = None,
    demo: Demo = False,
    set: Set = None,
    dataset: Annotated[str, Option(metavar="USER/NAME", help="holds your own data files")] = "",
    resume: Annotated[str, Option(metavar="USER/NOTEBOOK", help="go on from its output")] = "",
    hours: Annotated[float, Option(help="stop in good order by then")] = 11.5,
    dry_run: Annotated[bool, Option("--dry-run", help="write the notebook, send nothing")] = False,
    tune: Annotated[str, Option(metavar="NAME", help="search this learner's settings")] = "",
    trials: Annotated[int, Option(min=1, metavar="N", help="of --tune")] = 30,
) -> None:
    """Run on Kaggle's GPUs, as a private notebook. The preset is full unless you name another."""
    chosen = options(**locals())
    from swapstack.kaggle.push import push

    push(chosen, dataset, resume, hours, dry_run, tune, trials)


@app.command()
def pull(
    notebook: Annotated[str | None, Argument(metavar="[USER/NOTEBOOK]")] = None,
    output: Output = None,
    wait: Annotated[int, Option(metavar="SECONDS", help="0 only asks")] = 86_400,
) -> None:
    """Wait for a notebook, by default the last one pushed, and fetch its run."""
    from swapstack.kaggle.pull import pull

    pull(notebook, output, wait)


@app.command()
def submit(
    what: Annotated[Path | None, Argument(metavar="[RUN_OR_FILE]")] = None,
    competition: Competition = None,
    input: Input = None,
    output: Output = None,
    set: Set = None,
    message: Annotated[str, Option("--message", "-m", help="follows the run's name")] = "",
    wait: Annotated[int, Option(metavar="SECONDS", help="0 only sends")] = 600,
    again: Annotated[bool, Option("--again", help="send a file that was sent before")] = False,
    notebook: Annotated[bool, Option("--notebook", help="for a code competition")] = False,
) -> None:
    """Check a submission, send it and record its score."""
    chosen = options(**locals())
    from swapstack.kaggle.submit import submit

    submit(what, chosen, message, wait, again, notebook)


app.command(cls=Command)(study)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        app(args=argv, prog_name="swapstack")
    except (InputError, RunError) as error:
        print(f"swapstack: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except SystemExit as end:  # typer always ends this way
        if end.code == INTERRUPTED:
            print("swapstack: stopped. The same command goes on from here.", file=sys.stderr)
        return int(end.code or 0)
    return 0
