"""swapstack from Python. These are the command's own functions, on DataFrames or paths."""

import warnings
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from swapstack import commands
from swapstack.config.load import Layer, Options
from swapstack.errors import InputError
from swapstack.keywords import as_rows, to_inputs, to_options
from swapstack.runs.folder import find_run, results
from swapstack.runs.summary import Answers, read_summary
from swapstack.table.submission import to_csv

if TYPE_CHECKING:
    from swapstack.runs.compare import Comparison

Place = str | Path


class Run:
    """A finished run. It stays the same run when a later one takes its folder."""

    def __init__(self, folder: Place, metric: str = "") -> None:
        self._home = Path(folder).resolve()
        self._results = results(self._home)
        self._metric = metric  # the caller's own function, which is never taken from the folder

    def __repr__(self) -> str:
        return f"Run({str(self._home)!r})"

    @property
    def folder(self) -> Path:
        """Where it now lies: in the folder that it was written to, or under `earlier` there."""
        return find_run(self._home, self._results)

    @property
    def oof(self) -> pd.DataFrame:
        return _indexed(*self._table("oof.csv", "train"))

    @property
    def test(self) -> pd.DataFrame:
        return _indexed(*self._table("test.csv", "test"))

    @property
    def submission(self) -> pd.DataFrame:
        table, index = self._table("submission.csv", "test")
        in_samples_order = Answers.load(self.folder).form.rows
        if index is not None and in_samples_order:
            index = index[in_samples_order]
        return _indexed(table, index)

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each learner, and for the blend."""
        summary = read_summary(self.folder)
        table = pd.DataFrame({name: vars(model) for name, model in summary.models.items()}).T
        return table.drop(columns="folds").astype(float).assign(weight=pd.Series(summary.weights))

    def predict(self, rows: Any, **settings: Any) -> pd.DataFrame:
        """Answers for a DataFrame or a file, in the submission's form."""
        from swapstack.predict import predict

        answers = predict(self.folder, as_rows(rows), to_options(settings))
        return _indexed(_typed(to_csv(answers)), _index_of(rows))

    def features(self, stage: str, rows: Any, **settings: Any) -> pd.DataFrame:
        """The columns that a fitted stage, such as "dae", gives a DataFrame or a file."""
        from swapstack.predict import features

        columns = features(self.folder, stage, as_rows(rows), to_options(settings))
        return _indexed(columns, _index_of(rows))

    def _table(self, name: str, rows: str) -> tuple[pd.DataFrame, pd.Index | None]:
        """That file, and the index of the "train" or the "test" frame, if the run had one."""
        folder = self.folder
        stored = folder / f"{rows}_index.parquet"
        index = pd.read_parquet(stored).index if stored.exists() else None
        return _typed((folder / name).read_bytes()), index


def run(train: Any = None, test: Any = None, **settings: Any) -> Run:
    """Train, blend and write a run folder. What `init` would find need not be given.

    Any setting or option of `swapstack run` is a keyword, and one that names code also takes the
    object. Without `train`, it reads the competition's files, as the command does.
    """
    options, frames = to_inputs(train, test, settings)
    return _made(commands.run(options, frames), options)


def train(name: str, train: Any = None, test: Any = None, **settings: Any) -> Run:
    """Train one learner or stage into the run folder, as `swapstack train` does."""
    options, frames = to_inputs(train, test, settings)
    return _made(commands.train(name, options, frames), options)


def tune(
    name: str, train: Any = None, test: Any = None, trials: int = 30, **settings: Any
) -> Layer:
    """The best settings found for a learner or stage: `run(..., **{name: best})` uses them."""
    if not isinstance(name, str):
        raise InputError('Give it a name: tune("mine", train, mine={"kind": model, "search": ...})')
    options, frames = to_inputs(train, test, settings)
    best = commands.tune(name, trials, options, frames).settings
    given = settings.get(name, {})
    if isinstance(given, dict) and "kind" in given:  # the objects themselves, and not their files
        own = {key: value for key, value in given.items() if key != "search"}
        return own | best | {"kind": given["kind"]}
    return best


def load(folder: Place) -> Run:
    if not Path(folder, "model.json").exists():  # which is all that a stage by itself leaves
        read_summary(Path(folder))
    return Run(folder)


def blend(*runs: Run | Place, output: Place | None = None, **settings: Any) -> Run:
    """Blend the learners of several runs into a new one; with none, those trained in `output`."""
    options = to_options({"metric": _own_metric(runs), "output": output} | settings)
    return _made(commands.blend([_folder(source) for source in runs], options), options)


def compare(a: Run | Place, b: Run | Place, metric: Any = None) -> "Comparison":
    """The paired difference between two runs, or learners as `RUN:LEARNER`."""
    from swapstack.runs.compare import compare

    options = to_options({"metric": metric or _own_metric([a, b])})
    return compare(str(_folder(a)), str(_folder(b)), options.keywords.get("metric", ""))


def list_runs(folder: Place = "runs") -> pd.DataFrame:
    from swapstack.runs.listing import list_runs

    return list_runs(Path(folder))


def _folder(source: Run | Place) -> Place:
    return source.folder if isinstance(source, Run) else source


def _made(folder: Path, options: Options) -> Run:
    metric = options.layer().get("metric", "")
    return Run(folder, metric if ":" in metric else "")


def _own_metric(runs: Any) -> str | None:
    """The caller's function, if it scored all these runs."""
    metrics = {own._metric if isinstance(own, Run) else "" for own in runs}
    if len(metrics) != 1:
        return None
    return metrics.pop() or None


def _index_of(rows: Any) -> pd.Index | None:
    return rows.index if isinstance(rows, pd.DataFrame) else None


def _indexed(frame: pd.DataFrame, index: pd.Index | None) -> pd.DataFrame:
    return frame if index is None else frame.set_axis(index)


def _typed(csv: bytes) -> pd.DataFrame:
    """A table of ours, with numbers as numbers, unless that would respell an id such as 007."""
    with warnings.catch_warnings():  # pandas 3.1 keeps every digit anyway, and says so
        warnings.filterwarnings("ignore", ".*float_precision")
        frame = pd.read_csv(
            BytesIO(csv), keep_default_na=False, na_values=[""], float_precision="round_trip"
        )
    numbers = list(frame.select_dtypes("integer"))
    written = pd.read_csv(BytesIO(csv), usecols=numbers, dtype=str)
    respelt = [name for name in numbers if (frame[name].astype(str) != written[name]).any()]
    return frame.assign(**{name: written[name] for name in respelt})
