"""The `swapstack` command. It parses and calls, and imports nothing heavy before it must."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, Typer

from swapstack.errors import INTERRUPTED, InputError, RunError, print_error

if TYPE_CHECKING:
    from swapstack.config.load import Options

PLAIN: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,  # plain help needs no further imports
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}
app = Typer(help="From a tabular competition's files to a submission.", **PLAIN)

Set = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="any setting, such as dae.loss=mse; may be repeated"),
]
Output = Annotated[Path | None, Option(metavar="DIR", help="the run folder [under runs]")]
Metric = Annotated[str, Option(metavar="NAME", help="such as auc, rmse, map@3 or FILE.py:FUNCTION")]
Name = Annotated[str, Argument(help="a learner's or a stage's name in the settings")]

# The fields of Options, as a command takes them
SHARED: dict[str, Any] = {
    "competition": Annotated[
        Path | None,
        Option(metavar="FILE", help="default: the input's competition.toml, else Porto Seguro's"),
    ],
    "input": Annotated[Path | None, Option(metavar="DIR", help="the competition's files [input]")],
    "output": Output,
    "submission": Annotated[Path | None, Option(metavar="FILE", help="[submissions/RUN.csv]")],
    "preset": Annotated[str | None, Option(metavar="NAME", help="quick, standard or full")],
    "folds": Annotated[Path | None, Option(metavar="FILE", help="your own: columns id and fold")],
    "seed": Annotated[int | None, Option(metavar="N", help="of the models; folds have folds.seed")],
    "device": Annotated[str | None, Option(help="auto (every GPU, else the CPU), cpu, cuda[:N]")],
    "cluster": Annotated[str | None, Option(metavar="ADDRESS", help="spread the work over Dask")],
    "demo": Annotated[bool | None, Option("--demo", help="generate rows in Porto Seguro's layout")],
    "set": Set,
}


def with_options(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command these shared options. It gets them together, as its first argument."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        def called(**values: Any) -> Any:
            from swapstack.config.load import Options

            shared = {name: values.pop(name) for name in names}
            given = {name: value for name, value in shared.items() if value is not None}
            return command(Options(**given), **values)

        parameters = list(signature(command).parameters.values())[1:]
        for name in names:
            option = Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=SHARED[name])
            parameters.append(option)
        called.__name__, called.__doc__ = command.__name__, command.__doc__
        called.__annotations__ = {own.name: own.annotation for own in parameters}
        called.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return called

    return decorate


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
@with_options(*SHARED)
def run(options: "Options") -> None:
    """Train every learner, blend them and write a submission."""
    from swapstack.commands import run

    run(options)


@app.command()
@with_options(*SHARED)
def train(options: "Options", name: Name) -> None:
    """Train one learner, or one stage such as the autoencoder."""
    from swapstack.commands import train

    train(name, options)


@app.command()
@with_options(*SHARED)
def blend(
    options: "Options", sources: Annotated[list[Path] | None, Argument(metavar="[RUN]...")] = None
) -> None:
    """Blend several runs into --output, or the learners that are trained there."""
    from swapstack.commands import blend

    blend(sources or [], options)


@app.command()
@with_options(*(name for name in SHARED if name != "submission"))
def tune(
    options: "Options",
    name: Name,
    trials: Annotated[int, Option(min=1, metavar="N", help="in all, with earlier ones")] = 30,
) -> None:
    """Search one learner's or stage's settings, and print the best as TOML."""
    from swapstack.commands import tune

    print(tune(name, trials, options))


@app.command()
@with_options("device", "set")
def predict(
    options: "Options",
    file: Annotated[Path, Argument(help="the rows to score")],
    output: Annotated[Path, Option(metavar="RUN", help="the run folder")],
    submission: Annotated[Path, Option(metavar="OUT", help="the file to write")],
) -> None:
    """Score new rows with a finished run."""
    from swapstack.predict import predict_file

    predict_file(output, file, submission, options)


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
@with_options("competition", "input")
def download(
    options: "Options",
    slug: Annotated[str | None, Argument(help="its name on Kaggle [the setting `slug`]")] = None,
) -> None:
    """Fetch a competition's files."""
    from swapstack.kaggle.download import download

    download(slug, options)


@app.command()
@with_options(*(name for name in SHARED if name not in ("submission", "cluster")))
def push(
    options: "Options",
    dataset: Annotated[str, Option(metavar="USER/NAME", help="holds your own data files")] = "",
    resume: Annotated[str, Option(metavar="USER/NOTEBOOK", help="go on from its output")] = "",
    hours: Annotated[float, Option(help="stop in good order by then")] = 11.5,
    dry_run: Annotated[bool, Option("--dry-run", help="write the notebook, send nothing")] = False,
    tune: Annotated[str, Option(metavar="NAME", help="search this learner's settings")] = "",
    trials: Annotated[int, Option(min=1, metavar="N", help="of --tune")] = 30,
) -> None:
    """Run on Kaggle's GPUs, as a private notebook. The preset is full unless you name another."""
    from swapstack.kaggle.push import push

    push(options, dataset, resume, hours, dry_run, tune, trials)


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
@with_options("competition", "input", "output", "set")
def submit(
    options: "Options",
    what: Annotated[Path | None, Argument(metavar="[RUN_OR_FILE]")] = None,
    message: Annotated[str, Option("--message", "-m", help="follows the run's name")] = "",
    wait: Annotated[int, Option(metavar="SECONDS", help="0 only sends")] = 600,
    again: Annotated[bool, Option("--again", help="send a file that was sent before")] = False,
    notebook: Annotated[bool, Option("--notebook", help="for a code competition")] = False,
) -> None:
    """Check a submission, send it and record its score."""
    from swapstack.kaggle.submit import submit

    submit(what, options, message, wait, again, notebook)


@app.command(
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def study(context: Context) -> None:
    """Compare autoencoder losses on data with missing values."""
    from swapstack.study.cli import Command, study

    parser = Typer(**PLAIN)
    parser.command(cls=Command)(study)
    parser(args=context.args, prog_name="swapstack study")


def settings(argv: Sequence[str] | None = None) -> dict[str, Any]:
    """A script's command line, with the options of `swapstack run`, as keywords for Python."""
    keywords: dict[str, Any] = {}

    def script(options: "Options") -> None:
        keywords.update({name: getattr(options, name) for name in SHARED})
        keywords["demo"] = options.demo or None

    parser = Typer(**PLAIN)
    parser.command()(with_options(*SHARED)(script))
    try:
        parser(args=argv)
    except SystemExit:
        if not keywords:  # it printed the help, or a mistake
            raise
    return keywords


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        app(args=argv, prog_name="swapstack")
    except (InputError, RunError) as error:
        return print_error(error)
    except SystemExit as end:  # typer always ends this way
        if end.code == INTERRUPTED:
            return print_error(KeyboardInterrupt())
        return int(end.code or 0)
    return 0
